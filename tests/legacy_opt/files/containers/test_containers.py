"""Broken containers get a refusal that names the cause; ordinary ones, as people keep them, convert."""

import contextlib
import json
import pickle
import shutil
import zipfile

import h5py
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import legacy_opt
import migration
from legacy_opt.files.containers import text
from legacy_opt.files.containers.contents import MalformedError
from tests.support.cases import Case, edited_h5
from tests.support.refusals import assert_refused

H5, JSON, YAML = Case("k224-adam"), Case("k231-json-functional"), Case("k224-yaml-weights")


SAVED, CHECKPOINT, ARCHIVE = Case("tf210-savedmodel-classifier"), Case("tf210-lars"), Case("tf215-adam-keras")


def zipped(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (H5.source.read_bytes()[:9000], "cut off"),
        (ARCHIVE.source.read_bytes()[:9000], "cut off"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"\n\n<!DOCTYPE html><html>", "web page"),
        (pickle.dumps({}), "pickle"),
        (b"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19.", "PyTorch"),
        (b"\x08\x07\x12\x07pytorch", "ONNX"),
        (b"some notes", "not a Keras model"),
        (JSON.source.read_bytes()[:300], "damaged"),
        (JSON.source.read_bytes(), "no weights"),
        (JSON.arguments["weights"].read_bytes(), "no architecture"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_foreign_and_broken_files(tmp_path, out, content, cause):
    (tmp_path / "model.h5").write_bytes(content)
    assert_refused(tmp_path / "model.h5", out, cause)
    with pytest.raises(legacy_opt.MigrationError, match=cause):
        legacy_opt.load_model(tmp_path / "model.h5")


def test_missing_and_already_converted_files(tmp_path, out):
    assert_refused(tmp_path / "gone.h5", out, "does not exist")
    zipped(tmp_path / "new.keras", {"metadata.json": '{"keras_version": "3.5.0"}', "config.json": "{}"})
    assert_refused(tmp_path / "new.keras", out, "Keras 3 already")
    zipped(tmp_path / "torch.pt", {"archive/data.pkl": ""})
    assert_refused(tmp_path / "torch.pt", out, "PyTorch")


def test_missing_and_damaged_parts_of_a_saved_model(tmp_path, out):
    folder = shutil.copytree(SAVED.source, tmp_path / "saved")
    shard = folder / "variables" / "variables.data-00000-of-00001"
    shard.write_bytes(b"\xff" + shard.read_bytes()[1:])
    assert_refused(folder, out, "checksum")
    shard.unlink()
    assert_refused(folder, out, "data-00000-of-00001 is missing")
    shutil.rmtree(folder / "variables")
    assert_refused(folder, out, "variables.index is missing")


def described(source, **arguments):
    found = migration.inspect(source, **arguments).to_dict()
    return {key: value for key, value in found.items() if key not in ("source", "next_command")}


@pytest.mark.parametrize("case", [JSON, YAML], ids=["json", "yaml"])
@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-16-le"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: json.dumps(text).encode(),
    ],
)
def test_text_as_editors_save_it(tmp_path, case, encode):
    (tmp_path / "MODÈLE final.TXT").write_bytes(encode(case.source.read_text()))
    weights = case.arguments["weights"]
    assert described(tmp_path / "MODÈLE final.TXT", weights=weights) == described(case.source, weights=weights)


def test_other_ways_to_name_a_folder_or_a_prefix():
    assert described(f"{SAVED.source}/") == described(SAVED.source / "saved_model.pb") == described(SAVED.source)
    prefix = CHECKPOINT.arguments["weights"]
    assert described(CHECKPOINT.source, weights=f"{prefix}.index") == described(CHECKPOINT.source, weights=prefix)


def test_split_attributes_and_accented_layer_names(tmp_path, out):
    path = edited_h5(
        "k224-adam", tmp_path, lambda config: config["config"]["layers"][0]["config"].update(name="première couche")
    )
    with h5py.File(path, "r+") as file:
        group = file["model_weights"]
        group.move("first", "première couche")
        del group.attrs["layer_names"]
        group.attrs["layer_names0"], group.attrs["layer_names1"] = ["première couche".encode()], [b"second", b"head"]
    report = migration.convert(path, out)
    assert report.status == "verified", report
    model = migration.load_model(out)
    model.get_layer("premi_re_couche").name = "first"  # As the recording calls it.
    H5.assert_reproduced_by(model)


def test_an_archive_written_on_windows(tmp_path):
    with zipfile.ZipFile(ARCHIVE.source) as archive:
        archive.extractall(tmp_path / "parts")
    with h5py.File(tmp_path / "parts" / "model.weights.h5", "r+") as file:
        for name in list(file["layers"]):
            file.move(f"layers/{name}", f"layers\\{name}")
        del file["layers"]
    ARCHIVE.assert_reproduced_by(
        migration.load_model(shutil.make_archive(tmp_path / "windows", "zip", tmp_path / "parts"))
    )


@settings(max_examples=150)
@given(
    st.sampled_from([JSON, YAML, ARCHIVE]),
    st.lists(st.tuples(st.floats(0, 1, exclude_max=True), st.binary(max_size=3)), min_size=1, max_size=3),
)
def test_a_mutated_file_gives_a_result_or_a_refusal(tmp_path_factory, case, edits):
    content = bytearray(case.source.read_bytes())
    for place, replacement in edits:
        start = int(place * len(content))
        content[start : start + 1] = replacement
    path = tmp_path_factory.getbasetemp() / "mutated"
    path.write_bytes(content)
    with contextlib.suppress(migration.MigrationError):
        assert migration.inspect(path, weights=case.arguments["weights"]).status in ("unchecked", "partial", "refused")


def test_yaml_holds_the_limit_of_a_relu_as_an_array_without_axes():
    dtype = "!!python/object/apply:numpy.dtype {args: [f4, 0, 1]}"
    array = "!!python/object/apply:numpy.core.multiarray._reconstruct {{state: !!python/tuple [1, {}, {}, false, {}]}}"
    assert text.parse_yaml(array.format("!!python/tuple []", dtype, "!!binary AAAAPw==")) == 0.5
    with pytest.raises(MalformedError):
        text.parse_yaml(array.format("!!python/tuple [2]", dtype, "!!binary AAAAPwAAAD8="))


@pytest.mark.parametrize(
    "stored",
    [
        "!!python/object/apply:{}.ListWrapper [[1, 2]]",
        "!!python/object/new:{}._ListWrapper {{listitems: [1, 2], state: {{_external_modification: false}}}}",
    ],
)
def test_yaml_holds_the_axes_of_a_normalization_as_a_tracked_list(stored):
    assert text.parse_yaml(stored.format("tensorflow.python.training.tracking.data_structures")) == [1, 2]


def test_yaml_holds_an_epsilon_as_a_tensor():
    assert text.parse_yaml("!!python/object/apply:tensorflow.python.framework.ops.convert_to_tensor [0.5]") == 0.5
