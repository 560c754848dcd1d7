"""Models that are deep, or have many parameters."""

import subprocess
import sys
import tempfile
import weakref

import keras
import pytest

import legacy_opt
import migration
from legacy_opt.files.config import graph
from legacy_opt.files.reader import open_source
from migration.checking import size, snapshot, verification
from migration.writing import keras3_file
from tests.support.cases import Case
from tests.support.chains import write_chain


def test_the_longest_chain_is_counted(tmp_path):
    with open_source(write_chain(tmp_path / "chain.h5", 7, 2)) as source:
        assert graph.longest_chain(source.model) == 7


@pytest.mark.slow
def test_a_chain_deeper_than_pythons_stack_converts_and_opens_as_the_report_says(tmp_path, out):
    limit = sys.getrecursionlimit()
    source = write_chain(tmp_path / "chain.h5", limit + 1, 1)
    report = migration.convert(source, out, verify=False, keep_optimizer=False)
    subprocess.run([sys.executable, "-c", "\n".join(report.open_with)], check=True)
    assert len(migration.load_model(out).layers) == limit + 1
    assert len(legacy_opt.load_model(source, compile=False).layers) == limit + 1
    assert sys.getrecursionlimit() == limit


@pytest.mark.parametrize("name", ["k224-adam", "tf215-keras-text-vectorization"])
def test_a_model_that_is_saved_through_the_disk_reopens(name, out, monkeypatch):
    def save(model, path, original=keras.Model.save, **options):
        calls.append(options)
        original(model, path, **options)

    calls, case = [], Case(name)
    monkeypatch.setattr(size, "MANY_PARAMETERS", 0)
    monkeypatch.setattr(keras.Model, "save", save)
    migration.convert(case.source, out, verify=False)
    assert calls == [{"zipped": False}]
    assert list(out.parent.iterdir()) == [out]
    case.assert_reproduced_by(keras.saving.load_model(out))


def test_a_check_that_spares_memory_holds_one_converted_model_at_most(out, monkeypatch):
    def load(path, original=keras3_file.load):
        opened.append(weakref.ref(model := original(path)))
        return model

    def record_original(*arguments, original=verification.record_original):
        alive.extend(model() is not None for model in opened)
        return original(*arguments)

    opened, alive = [], []
    monkeypatch.setattr(size, "MANY_PARAMETERS", 0)
    monkeypatch.setattr(size, "SCARCE_MEMORY_FROM", 0)
    monkeypatch.setattr(snapshot, "_MOST_IN_MEMORY", 1)
    monkeypatch.setattr(keras3_file, "load", load)
    monkeypatch.setattr(verification, "record_original", record_original)
    assert migration.convert(Case("k224-adam").source, out).status == "verified"
    assert (len(opened), alive) == (1, [False])


def test_a_copy_that_finds_no_room_names_the_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshot, "_MOST_IN_MEMORY", 1)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with pytest.raises(migration.MigrationError, match=r"missing: No such file.*TMPDIR"):
        snapshot.Snapshot([keras.Variable([1.0])])


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int64", "bool"])
def test_a_copy_on_disk_restores_any_type_again_and_again(dtype, monkeypatch):
    monkeypatch.setattr(snapshot, "_MOST_IN_MEMORY", 1)
    variables = [keras.Variable("ones", shape, dtype, trainable=False) for shape in ((), (2, 3))]
    copy = snapshot.Snapshot(variables)
    for variable in variables * 2:
        variable.assign(keras.ops.zeros_like(variable))
        copy.restore()
        assert variable.numpy().all()
