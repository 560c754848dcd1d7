"""How `--build` finds and runs the code, and what it says where that gives no model."""

import json
import textwrap
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import legacy_opt
import migration
from tests.support.builders import HEAD, PLAIN, X, assert_converts, took_code, write
from tests.support.cases import Case, run_command
from tests.support.remedies import offered, refusal_of


@pytest.mark.parametrize(
    ("source", "name"),
    [
        (f"def make(a, b=1):\n    assert (a, b) == ([3], 'x')\n    return {PLAIN}", "make([3], b='x')"),
        (f"class Agent:\n    def __init__(self, n): self.net = {PLAIN}", "Agent(1).net"),
        (f"model = {PLAIN}", "model"),
        (f"def main():\n    net = {PLAIN}\n    net.fit(0)\nif __name__ == '__main__': main()", "net"),
        (f"def make(): return {PLAIN}\nmake().fit(0)\nraise SystemExit", "make"),
        (f"model = {PLAIN}\ntry: model.load_weights('gone.h5')\nexcept: pass\nmodel = None", "model"),
        (f"keras.Sequential().load_weights('gone.h5').expect_partial()\nmodel = {PLAIN}", "model"),
        (f"model = {PLAIN}\nkeras.optimizers.SGD().apply_gradients([])\nraise SystemExit", "model"),
        (f"import argparse\nargparse.ArgumentParser().parse_args()\nK.clear_session()\nmodel = {PLAIN}", "model"),
    ],
)
def test_forms_of_code(plain, source, name):
    write(source)
    assert_converts(f"own.py:{name}", plain, verify=False)
    assert not took_code()


def test_a_notebook(plain):
    cells = [
        "%matplotlib inline\n!pip install keras\n" + HEAD,
        "%%bash\nls -l",
        f"model = {PLAIN}",
        "model.fit(0)",
        "1/0",
    ]
    cells = [{"cell_type": "code", "source": cell.splitlines(keepends=True)} for cell in cells]
    Path("my notes.ipynb").write_text(json.dumps({"cells": [{"cell_type": "markdown", "source": ["# A"]}, *cells]}))
    Path("own.py").unlink()
    (build,) = offered("--build", refusal_of("weights.h5").remedy)
    assert_converts(build, plain, verify=False)


@pytest.mark.parametrize(
    "action",
    [
        "model.save_weights('weights.h5')",
        "model.save('weights.h5')",
        "tf.train.Checkpoint(model=model).write('ckpt')",
        "open('weights.h5', 'w').write('lost')",
        "np.save('new.npy', 1); np.load('new.npy')",
        "import os; os.remove('weights.h5')",
        "import shutil; shutil.rmtree('.')",
        "K.set_image_data_format('channels_first'); tf.compat.v1.disable_eager_execution()",
    ],
)
def test_a_script_changes_no_file_and_no_setting(plain, action):
    write(f"model = {PLAIN}\n{action}")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    np.testing.assert_allclose(legacy_opt.load_model("weights.h5", build="own.py:model")(X), plain(X), atol=1e-6)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    assert (tf.executing_eagerly(), tf_keras.backend.image_data_format()) == (True, "channels_last")


def test_the_data_of_fit_shows_the_input_in_a_graph_too(plain):
    write("model = keras.Sequential([L.Flatten(), L.Dense(4, 'tanh'), L.Dense(2)])\nmodel.fit(np.zeros((1, 1, 3)))")
    with legacy_opt.graph_mode():
        got = legacy_opt.load_model("weights.h5", build="own.py:model").predict(X[:, None])
    np.testing.assert_allclose(got, plain(X), atol=1e-6)


def test_a_name_that_only_the_real_keras_has_leads_there():
    Path("own.py").write_text("import keras\nmodel = keras.layers.Highway()")
    with pytest.raises(migration.MigrationError, match=r"Highway.*`model.to_json\(\)` under `keras-migrate run`"):
        legacy_opt.load_model(Case("k208-keras1-leftover-layers").source, build="own.py:model")


@pytest.mark.parametrize(
    ("source", "name", "cause"),
    [
        (f"np.load('data.npy')\nmodel = {PLAIN}", "model", "own.py, line 4, raised FileNotFoundError"),
        (f"{PLAIN}.fit(0)\nmodel = {PLAIN}", "model", "own.py, line 4, trains before `model` is a model"),
        (f"def make():\n    {PLAIN}.save('x')", "make", "own.py, line 5, saves before it returns"),
        ("model = 3", "model", "it gives a int"),
        ("", "model", "no such name"),
    ],
)
def test_code_that_gives_no_model_says_where_and_shows_a_builder(plain, source, name, cause):
    write(source)
    error = refusal_of("weights.h5", build=f"own.py:{name}")
    assert cause in error.cause
    builder = textwrap.dedent(error.remedy.partition("imports\n")[2])
    write(builder.replace("...", PLAIN), "builder.py")
    assert_converts(*offered("--build", error.remedy), plain, verify=False)


@pytest.mark.parametrize("build", ["own.py", "gone.py:make", "own.py:make(x)", "own.py:a + b", "own.py:make(n=...)"])
def test_a_malformed_option_is_refused(plain, build):
    assert "--build" in str(refusal_of("weights.h5", build=build))


def test_several_results_can_be_picked_from(plain):
    write(f"def make(): return 'name', {PLAIN}")
    assert_converts(*offered("--build", refusal_of("weights.h5", build="own.py:make").remedy), plain, verify=False)


def test_the_code_beside_a_file_is_suggested_and_not_run(plain):
    write(f"open('ran', 'w')\ndef helper(): return 1\ndef unet(classes, depth=2): return {PLAIN}\nnet = unet(2)")
    with pytest.raises(migration.MigrationError) as caught:
        migration.inspect("weights.h5")
    assert offered("--build", caught.value.remedy) == ["own.py:unet(classes=...)", "own.py:net"]
    assert not Path("ran").exists()


@pytest.mark.slow
def test_an_application_needs_no_file_and_no_download():
    arguments = "(32, 32, 3), 0.25, include_top=False"
    model = tf_keras.applications.MobileNet((32, 32, 3), 0.25, include_top=False, weights=None)
    model.save_weights("weights.h5")
    converted = migration.load_model("weights.h5", build=f"keras.applications.MobileNet({arguments})")
    assert isinstance(converted, keras.Model)
    x = np.random.default_rng(0).uniform(-1e4, 1e4, (1, 32, 32, 3)).astype("float32")
    np.testing.assert_allclose(converted(x), model(x), rtol=1e-3, atol=1e-12)


@pytest.mark.slow
def test_the_command_prints_json_whatever_the_script_prints(plain):
    write(f"print('hello')\nmodel = {PLAIN}\nmodel.summary()")
    result = run_command("convert", "weights.h5", "--build", "own.py:model", "--json", cwd=Path.cwd())
    assert json.loads(result.stdout)["status"] == "verified"
