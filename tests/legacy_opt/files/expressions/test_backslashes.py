"""Functions as tf.keras saved them on Windows: `marshal.dumps(code).replace(b"\\\\", b"/")`."""

import base64
import json

import numpy as np
import pytest

import legacy_opt
import migration
from legacy_opt.files.expressions import lambdas
from tests.support.bytecode import lambda_config
from tests.support.cases import DATA, edited_h5, names

PATH = r"C:\models\train.py"


def on_windows(config):
    code, *rest = config["function"]
    changed = base64.b64decode(code).replace(b"\\", b"/")
    return config | {"function": [base64.encodebytes(changed).decode(), *rest]}


def source_of(config):
    return lambdas.recover(config, tf1=False).source


@pytest.mark.parametrize("python", [name for name in names("bytecode") if name != "3.13.json"])
@pytest.mark.parametrize("name", ["swapped", "compared"])
def test_unpacking_and_comparing_are_restored_for_every_python(python, name):
    config = {"function": json.loads((DATA / "bytecode" / python).read_text())[name]}
    assert source_of(on_windows(config)) == source_of(config)
    assert lambdas.doubts(on_windows(config)) == []


@pytest.mark.parametrize(
    ("source", "filename"),
    [
        ("lambda x: x * 0.11 - 0.59", PATH),
        ("lambda x: x + 1", "C:\\" + "x" * 89),
        ("lambda x: x + 1", "C:\\" + "x" * 44),
        (f"def {'f' * 47}({'x' * 92}): return -{'x' * 92}", "C:\\" + "x" * 89),
    ],
    ids=["short-decimals", "size-92", "size-47", "several-sizes"],
)
def test_what_reads_in_one_way_only_is_restored(source, filename):
    config = lambda_config(source, filename=filename)
    assert on_windows(config) != config
    assert source_of(on_windows(config)) == source_of(config)
    assert lambdas.doubts(on_windows(config)) == []


@pytest.mark.parametrize(
    ("source", "filename", "doubt"),
    [
        ("lambda x: x - 114.0", PATH, "15.75 may have been 114.0"),
        ("lambda x: x[:, :92]", r"\\server\train.py", "47 may have been 92"),
        ("lambda x: x[:, :92]", "<ipython-input-3>", "47 may have been 92"),
        ("def f(x):\n a, b = x\n return a * 92", r"\models\train.py", "47 may have been 92"),
        (f"lambda x: x % {2**40 + 92}", PATH, "a large whole number may have been another"),
        ("lambda x: x" + "".join(f" + {n}" for n in range(100, 200)), PATH, "another argument"),
    ],
    ids=["float", "share", "notebook", "proved-by-unpacking", "long", "index"],
)
def test_what_reads_in_two_ways_is_a_doubt(source, filename, doubt):
    (found,) = lambdas.doubts(on_windows(lambda_config(source, filename=filename)))
    assert doubt in found


def test_a_unix_path_or_a_surviving_backslash_rules_windows_out():
    assert lambdas.doubts(lambda_config("lambda x: x - 15.75", filename="/home/me/train.py")) == []
    assert lambdas.doubts(lambda_config("lambda x: x - 15.75", filename=PATH)) == []


def with_function(case, folder, source):
    def edit(model):
        layer = next(layer for layer in model["config"]["layers"] if layer["class_name"] == "Lambda")
        layer["config"]["function"] = on_windows(lambda_config(source, filename=PATH))["function"]

    return edited_h5(case, folder, edit)


def test_a_doubt_makes_both_engines_say_so_until_the_function_is_supplied(tmp_path, out):
    source = "def shifted(pair):\n    return pair[0] * 0 + 114.0\n"
    path = with_function("tf210-windows-unpack", tmp_path, source)
    report = migration.convert(path, out)
    assert report.status == "partial"
    assert "15.75 may have been 114.0" in report.problems[0]
    assert "`def shifted(x)`" in report.problems[0]
    with pytest.warns(legacy_opt.IncompleteWarning, match="114.0"):
        legacy_opt.load_model(path)
    (tmp_path / "mine.py").write_text(source)
    code = [tmp_path / "mine.py"]
    assert migration.convert(path, out, code=code, force=True).status == "verified"
    layer = migration.load_model(out, code=code).get_layer("lambda")
    np.testing.assert_array_equal(layer([np.ones((1, 1), "float32")] * 2), [[114]])


def test_standalone_keras_never_replaced_a_byte(tmp_path):
    path = with_function("k224-lambda-closure", tmp_path, "lambda x, *rest: x - 15.75")
    assert not [problem for problem in migration.inspect(path).to_dict()["gaps"] if "Windows" in problem]
