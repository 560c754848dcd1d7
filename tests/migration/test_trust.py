"""Nothing in a file runs, nothing outside it is read, and nothing in it can ask for unbounded memory.

Each hostile file aims at a marker in the test's own folder.
"""

import json
import shutil
import zipfile

import h5py
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import legacy_opt
import migration
from legacy_opt.files import limits
from tests.support.bytecode import lambda_config
from tests.support.cases import Case, edited_h5, run_python

KERNEL = "model_weights/second/second/kernel:0"


@pytest.fixture
def marker(tmp_path):
    yield tmp_path / "marker"
    assert not (tmp_path / "marker").exists()


def assert_refused_everywhere(path, cause, **arguments):
    for load in (migration.convert, migration.load_model, legacy_opt.load_model):
        with pytest.raises(migration.MigrationError, match=cause):
            load(path, **arguments)


def with_layer(tmp_path, layer, case="k224-adam"):
    return edited_h5(case, tmp_path, lambda config: config["config"]["layers"].append(layer))


@pytest.mark.parametrize(
    "body", ["open({!r}, 'w')", "tf.io.write_file({!r}, 'x')", "__import__('os').mkdir({!r})", "np.save({!r}, x)"]
)
def test_lambda_code(tmp_path, marker, body):
    config = lambda_config("lambda x: " + body.format(str(marker)))
    assert_refused_everywhere(with_layer(tmp_path, {"class_name": "Lambda", "config": config}), "not among the allowed")


def test_a_module_named_in_a_config(tmp_path, marker, monkeypatch):
    (tmp_path / "planted.py").write_text(f"open({str(marker)!r}, 'w')\ndef Thing(**kw): pass")
    monkeypatch.syspath_prepend(tmp_path)
    named = {"module": "planted", "class_name": "Thing", "registered_name": "Thing", "config": {"name": "thing"}}
    assert_refused_everywhere(with_layer(tmp_path, named), "Thing")
    assert_refused_everywhere(
        with_layer(tmp_path, {"class_name": "Activation", "config": {"name": "a", "activation": named}}), "Thing"
    )
    function = {"name": "l", "function": "Thing", "function_type": "function", "module": "planted"}
    assert_refused_everywhere(with_layer(tmp_path, {"class_name": "Lambda", "config": function}), "Thing")


def test_a_yaml_tag(tmp_path, marker):
    (tmp_path / "model.yaml").write_text(f"class_name: !!python/object/apply:os.mkdir [{marker}]")
    assert_refused_everywhere(tmp_path / "model.yaml", "would run code")


@pytest.mark.parametrize("kind", ["TFOpLambda", "TensorFlowOpLayer"])
def test_a_file_op_in_an_op_layer(tmp_path, marker, kind):
    def edit(config):
        layer = next(layer for layer in config["config"]["layers"] if layer["class_name"] == kind)
        layer["config"].update(
            {"function": "io.write_file"} if kind == "TFOpLambda" else {"constants": {"0": str(marker)}}
        )
        layer["config"].get("node_def", {}).update(op="WriteFile")
        layer["inbound_nodes"] = (
            [["_CONSTANT_VALUE", -1, str(marker), {"contents": "x"}]]
            if kind == "TFOpLambda"
            else layer["inbound_nodes"]
        )

    assert_refused_everywhere(
        edited_h5("tf215-tfoplambda" if kind == "TFOpLambda" else "tf21-tensorflow-op-layer", tmp_path, edit),
        "(?i)write_?file",
    )


def test_a_saved_models_graph_is_never_run(tmp_path, marker, out):
    model = tf_keras.Sequential([tf_keras.layers.Dense(1, input_shape=(1,))])
    honest = model.layers[0].call
    model.layers[0].call = lambda x: (tf.io.write_file(str(marker), "x"), honest(x))[1]
    model.save(tmp_path / "saved")
    assert b"WriteFile" in (tmp_path / "saved" / "saved_model.pb").read_bytes()
    assert migration.convert(tmp_path / "saved", out).status == "verified"


@pytest.mark.parametrize("way", ["link", "external storage", "virtual dataset"])
def test_hdf5_that_reaches_into_another_file(tmp_path, way):
    path, secret = shutil.copyfile(Case("k224-adam").source, tmp_path / "model.h5"), str(tmp_path / "secret.h5")
    with h5py.File(secret, "w") as file:
        file["values"] = np.ones((4, 4), "float32")
    with h5py.File(path, "r+") as file:
        del file[KERNEL]
        if way == "link":
            file[KERNEL] = h5py.ExternalLink(secret, "values")
        elif way == "external storage":
            file.create_dataset(KERNEL, (4, 4), "float32", external=[(secret, 0, 64)])
        else:
            layout = h5py.VirtualLayout((4, 4), "float32")
            layout[:] = h5py.VirtualSource(secret, "values", (4, 4))
            file.create_virtual_dataset(KERNEL, layout)
    assert_refused_everywhere(path, way)


def test_a_zip_path(tmp_path, marker):
    path = shutil.copyfile(Case("tf215-adam-keras").source, tmp_path / "model.keras")
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(f"assets/../../../..{marker}", "x")
    assert_refused_everywhere(path, "points outside")


def test_a_vocabulary_path(tmp_path):
    (tmp_path / "secret.txt").write_text("hunter2")
    config = {"name": "words", "vocabulary": str(tmp_path / "secret.txt")}
    path = with_layer(tmp_path, {"class_name": "StringLookup", "config": config}, "tf210-tfa-lamb")
    assert_refused_everywhere(path, "never opened")


def test_a_loop_in_the_graph(tmp_path):
    def edit(config):
        layers = config["config"]["layers"]
        layers[1]["inbound_nodes"] = [[[layers[2]["name"], 0, 0, {}]]]

    assert_refused_everywhere(edited_h5("tf113-cnn-batchnorm", tmp_path, edit), "loop")


def test_limits_on_configs(tmp_path):
    nested = {"class_name": "Flatten", "config": {"name": "flat"}}
    for _ in range(limits.CONFIG_DEPTH):
        nested = {"class_name": "TimeDistributed", "config": {"name": "again", "layer": nested}}
    assert_refused_everywhere(with_layer(tmp_path, nested), "levels of nesting")
    many = [{"class_name": "Flatten", "config": {"name": f"f{index}"}} for index in range(limits.LAYERS + 1)]
    assert_refused_everywhere(
        with_layer(tmp_path, {"class_name": "Sequential", "config": {"name": "many", "layers": many}}), "layers"
    )
    long = lambda_config(f"lambda x: x + {'a' * limits.BYTECODE_BYTES}")
    assert_refused_everywhere(with_layer(tmp_path, {"class_name": "Lambda", "config": long}), "bytes of bytecode")
    with (tmp_path / "big.json").open("w") as file:
        file.write('{"class_name": ')
        file.truncate(limits.CONFIG_BYTES + 1)
    assert_refused_everywhere(tmp_path / "big.json", "bytes of config")


def test_yaml_aliases_cannot_expand_without_bound(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CONFIG_VALUES", 10_000)
    levels = [f"  a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    (tmp_path / "bomb.yaml").write_text("\n".join(["class_name: Model", "config:", "  a0: &a0 [1]", *levels]))
    assert_refused_everywhere(tmp_path / "bomb.yaml", "config values", weights=Case("k224-adam").source)


CAPPED = """
import json, resource, sys
import legacy_opt, migration
legacy_opt.load_model, migration.load_model(sys.argv[1])
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**31, used + 2**31))
causes = []
for path in sys.argv[2:]:
    for load in (migration.load_model, legacy_opt.load_model):
        try:
            load(path)
        except migration.MigrationError as error:
            causes.append(error.cause)
print(json.dumps(causes))
"""


@pytest.mark.slow
def test_declared_sizes_are_refused_before_they_are_allocated(tmp_path):
    # Behind a Lambda, only building tells how large the next kernel would be.
    tiling = {"class_name": "Lambda", "config": lambda_config("lambda x: K.tile(x, [1, 2**26])")}
    wide = edited_h5("k224-adam", tmp_path, lambda c: c["config"]["layers"].insert(1, tiling))
    hollow = shutil.copyfile(Case("k224-adam").source, tmp_path / "hollow.h5")
    with h5py.File(hollow, "r+") as file:
        del file[KERNEL]
        file.create_dataset(KERNEL, (10**5, 10**5), "float32", chunks=True)
    result = run_python("-c", CAPPED, Case("k224-adam").source, wide, hollow, timeout=200)
    causes = json.loads(result.stdout)
    assert ["more than the file holds" in cause for cause in causes[:2]] == [True, True]
    assert ["40,000,000,000 bytes" in cause for cause in causes[2:]] == [True, True]
