"""`--build`. The expected numbers are those of the same code, run on tf_keras as it is."""

import json
import textwrap
import zipfile
from pathlib import Path

import h5py
import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import legacy_opt
import migration
from tests.support.cases import Case, run_command
from tests.support.remedies import offered, refusal_of

X, T = np.linspace(-1, 1, 12, dtype="float32").reshape(4, 3), np.linspace(0, 1, 8, dtype="float32").reshape(4, 2)
HEAD = "import numpy as np, tensorflow as tf\nfrom tensorflow import keras\nL, K = keras.layers, keras.backend\n"
PLAIN = "keras.Sequential([L.Dense(4, 'tanh', input_shape=(3,)), L.Dense(2)])"
TOLD = {"saved_by": "tensorflow==2.22"}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(source, name="own.py"):
    Path(name).write_text(HEAD + textwrap.dedent(source))


def trained(source, path="weights.h5", x=X):
    """Writes `source`, and the weights of what its `build` gives."""
    write(source)
    names = {"np": np, "tf": tf, "keras": tf_keras, "L": tf_keras.layers, "K": tf_keras.backend}
    exec(textwrap.dedent(source), names)
    model = names["build"]()
    model(x)
    model.set_weights(
        [w + np.random.default_rng(i).uniform(0, 0.5, w.shape) for i, w in enumerate(model.get_weights())]
    )
    if model.optimizer:
        model.train_on_batch(x, T)
    model.save_weights(path)
    return model


def write_weights(version, layer, arrays):
    with h5py.File("weights.h5", "w") as file:
        file.attrs.update(keras_version=version, backend="tensorflow", layer_names=[layer])
        file.create_group(layer).attrs["weight_names"] = list(arrays)
        file[layer].update(arrays)


@pytest.fixture
def plain():
    return trained(f"def build(): return {PLAIN}")


def assert_converts(build, model, source="weights.h5", x=X, **options):
    report = migration.convert(source, "out.keras", build=build, force=True, **options)
    assert report.status == ("verified" if options.get("verify", True) else "unchecked"), report
    names = {}
    exec("\n".join(report.open_with), names)
    np.testing.assert_allclose(names["model"](x), model(x), atol=1e-5)
    return names["model"]


def took_code():
    return "modern_opt.translated>" in zipfile.Path("out.keras", "config.json").read_text()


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


def test_a_loss_that_reads_a_tensor_of_the_model_is_named_with_its_way_out(plain):
    made = f"chain = {PLAIN}\nmodel = keras.Model(chain.input, chain.output)\nhidden = chain.layers[0].output\n"
    write(made + "def own(t, y): return K.mean(K.square(t - y)) + K.mean(hidden**2)\nmodel.compile('sgd', own)")
    report = migration.convert("weights.h5", "out.keras", build="own.py:model")
    assert report.status == "partial"
    (problem,) = report.problems
    assert "'own' reads a tensor from inside the model" in problem
    write(made + "model.add_loss(K.mean(hidden**2))\nmodel.compile('sgd', 'mse')")
    assert migration.convert("weights.h5", "out.keras", build="own.py:model", force=True).status == "verified"


@pytest.mark.parametrize("version", ["2.2.4", "2.10.0"])
@pytest.mark.parametrize("model", ["chain", "keras.Model(chain.input, chain.output)"])
def test_an_added_loss_is_checked_and_counts(plain, model, version):
    with h5py.File("weights.h5", "a") as file:
        file.attrs["keras_version"] = version
    made = f"chain = {PLAIN}\nmodel = {model}\nmodel.add_loss(K.mean(1 - chain.layers[0].output))\n"
    write(made + "model.compile('sgd', 'mse')")
    converted = assert_converts("own.py:model", plain)
    wanted = np.mean((plain(X) - T) ** 2) + np.mean(1 - plain.layers[0](X))
    assert converted.evaluate(X, T, verbose=0) == pytest.approx(wanted, rel=1e-5)


@pytest.mark.parametrize(
    ("theirs", "todays"),
    [
        ("InstanceNormalization()", "GroupNormalization(-1)"),
        ("GroupNormalization(2, epsilon=0.1)", "GroupNormalization(2, epsilon=0.1)"),
    ],
)
def test_a_layer_of_addons_needs_no_code(theirs, todays):
    chain = "keras.Sequential([L.Dense(8, input_shape=(3,)), L.Reshape((2, 4)), {}, L.Flatten(), L.Dense(2)])"
    model = trained("def build(): return " + chain.format(f"L.{todays}"))
    write("import tensorflow_addons as tfa\nmodel = " + chain.format(f"tfa.layers.{theirs}"))
    assert_converts("own.py:model", model)
    assert not took_code()


def test_a_default_that_depends_on_addons_is_not_guessed(plain):
    write("import tensorflow_addons as tfa\nmodel = tfa.layers.GroupNormalization()")
    with pytest.raises(migration.MigrationError, match="`groups` was 2 in early Addons, and 32 later"):
        legacy_opt.load_model("weights.h5", build="own.py:model")


def test_the_metrics_of_a_file_follow_outputs_whose_numbers_have_shifted():
    heads = "x = L.Input((3,))\nmodel = keras.Model(x, [L.Dense(2, name={!r})(x), L.Dense(2, name={!r})(x)])\n"
    names = {"keras": tf_keras, "L": tf_keras.layers}
    exec(heads.format("dense_1", "dense_2"), names)
    names["model"].compile("sgd", {"dense_1": "mse", "dense_2": "mae"}, metrics={"dense_2": ["mape"]})
    wanted = names["model"].test_on_batch(X, [T, T + 1], return_dict=True)
    names["model"].save("whole.h5")
    write(heads.format("dense", "dense_1"))
    logs = legacy_opt.load_model("whole.h5", build="own.py:model").test_on_batch(X, [T, T + 1], return_dict=True)
    assert list(logs) == ["loss", "dense_loss", "dense_1_loss", "dense_1_mape"]
    np.testing.assert_allclose(list(logs.values()), list(wanted.values()), 1e-5)


def test_a_model_that_runs_as_one_layer_keeps_its_metrics_and_the_names_of_its_inputs():
    source = """
        def build():
            x, first = L.Input((3,), name="signal"), L.Dense(2, name="a")
            model = keras.Model(x, [first(x), L.Dense(2, name="b")(x)], name="net")
            model.add_loss(lambda: K.sum(first.kernel**2))
            model.compile("sgd", {"a": "mse", "b": "mae"}, metrics={"b": ["mape"]})
            return model
    """
    wanted = trained(source).test_on_batch(X, [T, T + 1], return_dict=True)
    report = migration.convert("weights.h5", "out.keras", build="own.py:build", verify=False)
    assert any("its outputs a, b are now called net, net_1" in note for note in report.notes)
    converted = migration.load_model("out.keras", build="own.py:build")
    logs = converted.test_on_batch({"signal": X}, {"net": T, "net_1": T + 1}, return_dict=True)
    np.testing.assert_allclose([logs["loss"], logs["net_1_mape"]], [wanted["loss"], wanted["b_mape"]], 1e-5)


def test_a_checkpoint_asks_for_its_release_where_later_ones_differ():
    """TensorFlow 2.14 began to take the logits of a Softmax layer behind another layer."""
    chain = "[L.Dense(2, input_shape=(3,)), L.Softmax(), L.Lambda(lambda x: x)]"
    trained(
        f"def build():\n    model = keras.Sequential({chain})\n"
        "    model.compile(keras.optimizers.Adam(), 'binary_crossentropy')\n    return model",
        "weights.ckpt",
    )
    with pytest.warns(legacy_opt.IncompleteWarning, match=r"could be from TensorFlow 2\.11 or 2\.12 or 2\.13,"):
        legacy_opt.load_model("weights.ckpt", build="own.py:build")


@pytest.mark.parametrize(
    ("layer", "asks"),
    [
        ("StringLookup(vocabulary=['a'])", True),
        ("StringLookup(vocabulary=['a'], mask_token=None)", False),
        ("TextVectorization(vocabulary=['a'], output_sequence_length=1)", False),
    ],
)
def test_a_checkpoint_asks_for_its_release_if_a_lookup_has_the_default_mask(layer, asks):
    chain = f"[L.Input((1,), dtype='string'), L.{layer}, L.Embedding(3, 2)]"
    trained(f"def build(): return keras.Sequential({chain})", "weights.ckpt", tf.constant([["a"]]))
    report = migration.convert("weights.ckpt", "out.keras", build="own.py:build", verify=False)
    assert any("keeps index 0" in problem for problem in report.problems) == asks


def test_the_data_of_fit_shows_the_input_in_a_graph_too(plain):
    write("model = keras.Sequential([L.Flatten(), L.Dense(4, 'tanh'), L.Dense(2)])\nmodel.fit(np.zeros((1, 1, 3)))")
    with legacy_opt.graph_mode():
        got = legacy_opt.load_model("weights.h5", build="own.py:model").predict(X[:, None])
    np.testing.assert_allclose(got, plain(X), atol=1e-6)


def test_attention_from_code_is_built_again():
    source = "def build():\n    x = L.Input((1, 3))\n    return keras.Model(x, L.MultiHeadAttention(1, 2)(x, x))"
    model = trained(source, x=X[:, None])
    np.testing.assert_allclose(legacy_opt.load_model("weights.h5", build="own.py:build")(X[:, None]), model(X[:, None]))


def test_operations_and_layers_keep_their_dtypes_and_constant_tensors():
    source = """
        def build():
            x = L.Input((3,))
            y = L.Rescaling(tf.constant([1.0, 2.0, 3.0]))(L.Dense(3)(x))
            return keras.Model(x, (y * tf.cast(y > 0, tf.float32))[..., :2])
    """
    assert_converts("own.py:build", trained(source))
    assert not took_code()


@pytest.mark.parametrize("mode", ["int", "tf_idf"])
def test_adapted_words_come_from_the_code_only_where_the_file_lacks_them(mode):
    source = f"""
        def build(words=[[7, 8], [8, 9]]):
            lookup = L.IntegerLookup(output_mode={mode!r})
            lookup.adapt(words)
            last = L.Embedding(4, 2) if lookup.output_mode == "int" else L.Dense(2)
            return keras.Sequential([L.Input((3,), dtype="int64"), lookup, last])
    """
    x = np.array([[7, 8, 9], [7, 7, 1]])
    write(source)
    names = {"keras": tf_keras, "L": tf_keras.layers}
    exec(textwrap.dedent(source), names)
    model = names["build"]()
    model.save_weights("weights.ckpt")
    model.save("whole.keras")
    for path, build, has_note in (("weights.ckpt", "build", True), ("whole.keras", "build([[1, 2, 3]])", False)):
        report = migration.convert(path, "out.keras", build=f"own.py:{build}", force=True, verify=False, **TOLD)
        np.testing.assert_allclose(keras.saving.load_model("out.keras")(x), model(x), atol=1e-6)
        assert any("the 3 that your code gave it" in note for note in report.notes) == has_note


def test_the_table_in_a_file_wins_over_words_in_the_code():
    write("""
        x, lookup = L.Input((5,), dtype="int64"), L.experimental.preprocessing.IntegerLookup
        model = keras.Model(x, [lookup(vocabulary=[8], invert=True, mask_value=mask)(x) for mask in (0, 0, None)])
    """)
    case = Case("tf24-inverse-lookups")
    case.assert_reproduced_by(legacy_opt.load_model(case.source, build="own.py:model"))


def test_weights_that_fit_another_release_say_so():
    source = "def build(): return keras.Sequential([L.GRU(2, input_shape=(1, 3){})])"
    model = trained(source.format(", reset_after=False, recurrent_activation='hard_sigmoid'"), x=X[:, None])
    names = ["gru/kernel:0", "gru/recurrent_kernel:0", "gru/bias:0"]
    write_weights("2.2.4-tf", "gru", dict(zip(names, model.get_weights(), strict=True)))
    write(source.format(""))
    with pytest.raises(migration.MigrationError, match=r"(?s)has the shape \(2, 6\).*other defaults.*--saved-by"):
        legacy_opt.load_model("weights.h5", build="own.py:build")
    loaded = legacy_opt.load_model("weights.h5", build="own.py:build", saved_by="tensorflow==1.15")
    np.testing.assert_allclose(loaded(X[:, None]), model(X[:, None]), atol=1e-6)


def test_a_name_that_only_the_real_keras_has_leads_there():
    Path("own.py").write_text("import keras\nmodel = keras.layers.Highway()")
    with pytest.raises(migration.MigrationError, match=r"Highway.*`model.to_json\(\)` under `keras-migrate run`"):
        legacy_opt.load_model(Case("k208-keras1-leftover-layers").source, build="own.py:model")


@pytest.mark.parametrize("shift", [0, 1, 7])
@pytest.mark.parametrize("frozen", ["base.trainable = False", ""])
def test_like_weights_in_a_nested_model_keep_their_layers_when_the_numbers_shift(shift, frozen):
    """The order is that of Keras 2.2, where freezing a model left the flags of its layers."""
    base = "keras.Sequential([L.Dense(3, trainable=False, input_shape=(3,)), L.Dense(3)], name='base')"
    Path("own.py").write_text(
        f"import keras\nL = keras.layers\nbase = {base}\n{frozen}\nx = L.Input((3,))\nmodel = keras.Model(x, base(x))"
    )
    first, second = np.random.default_rng(0).normal(size=(2, 4, 3)).astype("float32")
    arrays = {}
    for number, values in ((2 + shift, second), (1 + shift, first)):
        arrays |= {f"dense_{number}/kernel:0": values[:3], f"dense_{number}/bias:0": values[3]}
    write_weights("2.2.4", "base", arrays)
    wanted = (X @ first[:3] + first[3]) @ second[:3] + second[3]
    np.testing.assert_allclose(legacy_opt.load_model("weights.h5", build="own.py:model")(X), wanted, atol=1e-5)


@pytest.mark.parametrize(
    ("lines", "saved_by", "mode"),
    [
        ("# tf.compat.v1.disable_eager_execution()", None, "usual"),
        ("tf.compat.v1.disable_eager_execution()", None, "graph"),
        ("tf.compat.v1.disable_v2_behavior(); tf.compat.v1.disable_eager_execution()", None, "compat.v1"),
        ("tf.compat.v1.disable_v2_behavior()", f"tensorflow=={tf.__version__} no-v2", "no-v2"),
    ],
)
def test_a_model_follows_the_mode_that_its_script_asks_for(plain, lines, saved_by, mode):
    write(f"{lines}\nmodel = {PLAIN}")
    assert legacy_opt.load_model("weights.h5", build="own.py:model", saved_by=saved_by).origin.mode == mode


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


@pytest.mark.parametrize(
    ("before", "layer", "needs_code"),
    [
        ("SCALE = 3", "L.Lambda(lambda x: K.tanh(x) * SCALE)", False),
        ("def abs(x): return x + 1", "L.Lambda(lambda x: abs(x))", True),
        ("def gelu(x): return x * x", "L.Dense(3, gelu)", True),
        ("", "L.Dense(3, kernel_initializer=keras.initializers.Constant(np.eye(3)))", False),
        (
            "class Scaled(L.Layer):\n    def __init__(self, by=1): super().__init__(); self.by = by\n"
            "    def call(self, x): return x * self.by\n    def get_config(self): return {}",
            "Scaled(5)",
            True,
        ),
    ],
)
def test_only_what_a_config_cannot_say_needs_the_code(before, layer, needs_code):
    model = trained(f"{before}\ndef build(): return keras.Sequential([L.Input((3,)), {layer}, L.Dense(2)])")
    assert_converts("own.py:build", model, verify=False)
    assert took_code() == needs_code


TIED = """
    def build():
        first, x = L.Dense(2), L.Input((3,))
        back = L.Lambda(lambda h: tf.matmul(h, first.kernel, transpose_b=True))(first(x))
        model = keras.Model(x, L.Dense(2)(back))
        model.compile(keras.optimizers.legacy.SGD(0.1), "mse")
        return model
"""
SUBCLASS = """
    class Net(keras.Model):
        def __init__(self, units):
            super().__init__()
            self.gain = tf.Variable(1.0)
            self.body, self.norm, self.head = L.Dense(units), L.BatchNormalization(), L.Dense(2)

        def call(self, x):
            return self.gain * self.head(self.norm(self.body(x)))

    def build():
        model = Net(2)
        model(tf.zeros((1, 3)))
        model.compile(keras.optimizers.legacy.SGD(0.1), lambda t, y: tf.reduce_mean(tf.abs(t - y) ** 3))
        return model
"""


@pytest.mark.slow
@pytest.mark.parametrize("path", ["weights.h5", "ckpt"])
@pytest.mark.parametrize("source", [TIED, SUBCLASS], ids=["tied", "subclass"])
def test_a_model_that_is_no_plain_graph_trains_on(source, path):
    model = trained(source, path)
    converted = assert_converts("own.py:build", model, path, **TOLD)
    again = legacy_opt.load_model(path, build="own.py:build", **TOLD)
    for _ in range(3):
        wanted = model.train_on_batch(X, T)
        converted.reset_metrics()
        np.testing.assert_allclose([converted.train_on_batch(X, T), again.train_on_batch(X, T)], wanted, rtol=1e-4)


@pytest.mark.slow
def test_a_subclass_takes_its_inputs_from_a_saved_model_or_from_fit_or_says_how():
    model = trained(SUBCLASS)
    model.save("saved", include_optimizer=False)
    assert_converts("own.py:Net(2)", model, "saved", verify=False)
    assert "model.fit(np.zeros(" in refusal_of("weights.h5", build="own.py:Net(2)").remedy
    write(textwrap.dedent(SUBCLASS) + "net = Net(2)\nnet.fit(tf.data.Dataset.from_tensors((np.ones((5, 3)), 1)))")
    assert_converts("own.py:net", model, verify=False)


def test_a_default_that_the_file_leaves_open_is_a_gap():
    source = "def build(): return keras.Sequential([L.Reshape((3, 1), input_shape=(3,)), L.LSTM(2)])"
    model = trained(source, "ckpt")
    report = migration.convert("ckpt", "out.keras", build="own.py:build", verify=False)
    assert "sigmoid gates" in report.problems[0]
    likely, other = report.problems[0].split('"')[-4::2]
    assert_converts("own.py:build", model, "ckpt", verify=False, saved_by=likely)
    older = migration.load_model("ckpt", build="own.py:build", saved_by=other)
    assert np.abs(older(X) - model(X)).max() > 1e-4


@pytest.mark.slow
def test_an_application_needs_no_file_and_no_download():
    arguments = "(32, 32, 3), 0.25, include_top=False"
    model = tf_keras.applications.MobileNet((32, 32, 3), 0.25, include_top=False, weights=None)
    model.save_weights("weights.h5")
    converted = migration.load_model("weights.h5", build=f"keras.applications.MobileNet({arguments})")
    assert isinstance(converted, keras.Model)
    x = np.random.default_rng(0).uniform(-1e4, 1e4, (1, 32, 32, 3)).astype("float32")
    np.testing.assert_allclose(converted(x), model(x), rtol=1e-3, atol=1e-12)


def test_the_resnet_of_standalone_keras_is_not_taken_for_todays():
    error = refusal_of(Case("weights-and-builder").source, "out.keras", build="keras.applications.ResNet50")
    assert "had other layers in Keras 2.2.4" in error.cause


@pytest.mark.slow
def test_the_command_prints_json_whatever_the_script_prints(plain):
    write(f"print('hello')\nmodel = {PLAIN}\nmodel.summary()")
    result = run_command("convert", "weights.h5", "--build", "own.py:model", "--json", cwd=Path.cwd())
    assert json.loads(result.stdout)["status"] == "verified"


def test_an_argument_that_tf_keras_does_not_save_is_kept(out):
    source = """
    def build():
        x = keras.Input((3,))
        steps = L.Dense(2)(L.Reshape((3, 1))(x))
        return keras.Model(x, L.Attention(causal=True)([steps, steps]))
    """
    model = trained(source)
    assert migration.convert("weights.h5", out, build="own.py:build", **TOLD).status == "verified"
    np.testing.assert_allclose(keras.saving.load_model(out)(X), model(X), rtol=1e-5, atol=1e-6)


def test_an_activity_penalty_that_no_config_holds_is_kept(out):
    source = """
    def build():
        x = keras.Input((3,))
        model = keras.Model(x, L.Activation("tanh", activity_regularizer=keras.regularizers.l2(0.5))(L.Dense(2)(x)))
        model.compile("sgd", "mse")
        return model
    """
    y = trained(source)(X).numpy()
    assert migration.convert("weights.h5", out, build="own.py:build", **TOLD).status == "verified"
    loss = migration.load_model(out, build="own.py:build").test_on_batch(X, y)
    np.testing.assert_allclose(loss, 0.5 * np.sum(y**2) / len(y), rtol=1e-5)


@pytest.mark.parametrize(
    "change",
    [
        "first.add_loss(lambda: l2(first.kernel))",
        "last.add_loss(lambda: l2(first.kernel))",
        "model.add_loss(lambda: l2(first.kernel))",
        "first.kernel_regularizer = l2",
        "first.kernel_constraint = keras.constraints.max_norm(0.1)",
    ],
)
def test_what_code_does_to_a_built_layer_has_the_effect_that_it_had(change):
    source = f"""
    def build():
        model, l2 = {PLAIN}, keras.regularizers.l2(0.5)
        first, last = model.layers
        {change}
        model.compile("sgd", "mse")
        return model
    """
    old = trained(source)
    new = assert_converts("own.py:build", old, **TOLD)
    for _ in range(2):
        new.reset_metrics()
        np.testing.assert_allclose(new.train_on_batch(X, T), old.train_on_batch(X, T), rtol=1e-5)


def test_calls_that_keras_overwrote_are_named_and_come_from_the_code(out):
    source = """
    def build():
        layer, x, inner = L.Dense(3), keras.Input((3,)), keras.Input((3,))
        return keras.Model(x, keras.Model(inner, layer(inner))(layer(x)))
    """
    model = trained(source)
    model.save("model.h5")
    with pytest.raises(migration.MigrationError, match=r"(?s)did not save how.*--build"):
        migration.convert("model.h5", out)
    assert migration.convert("model.h5", out, build="own.py:build", **TOLD).status == "verified"
    np.testing.assert_allclose(keras.saving.load_model(out)(X), model(X), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("optimizer", "cause"),
    [
        ("SGD(Rising(0.03))", "leaves out top=0.03, so that becomes 0.01"),
        ("SGD(gradient_transformers=[list])", "`gradient_transformers` of SGD are left out"),
    ],
)
def test_what_the_config_of_the_codes_optimizer_lacks_is_reported(optimizer, cause, out):
    source = f"""
    class Rising(keras.optimizers.schedules.LearningRateSchedule):
        def __init__(self, top=0.01):
            self.top = top

        def __call__(self, step):
            return self.top * tf.cast(step, "float32")

        def get_config(self):
            return {{}}

    def build():
        model = {PLAIN}
        model.compile(keras.optimizers.legacy.{optimizer}, "mse")
        return model
    """
    trained(source)
    report = migration.convert("weights.h5", out, build="own.py:build", verify=False, **TOLD)
    assert any(cause in problem for problem in report.problems)


@pytest.mark.parametrize(("shape", "rate"), [("", 0), (", input_shape=(3,)", 0.5)])
def test_tensorflow_1_12_dropped_nothing_in_a_sequential_without_an_input_shape(shape, rate):
    trained(
        f"""
        def build():
            model = keras.Sequential([L.Dense(4{shape}), L.Dropout(0.5), L.Dense(2)])
            model.build((None, 3))
            model.compile("sgd", "mse")
            return model
    """,
        "weights.ckpt",
    )
    model = legacy_opt.load_model("weights.ckpt", build="own.py:build", saved_by="tensorflow==1.12")
    assert model.layers[1].rate == rate


@pytest.mark.parametrize(("by", "count"), [("tensorflow==1.13", 2), ("tensorflow==1.14", 4)])
def test_unfreezing_a_model_reaches_its_layers_from_tensorflow_1_14(by, count):
    source = """
        def build():
            base = keras.Sequential([L.Dense(4, input_shape=(3,), trainable=False), L.Dense(2)])
            base.trainable = True
            return keras.Sequential([base])
    """
    trained(source, "weights.ckpt")
    assert len(legacy_opt.load_model("weights.ckpt", build="own.py:build", saved_by=by).trainable_weights) == count


@pytest.mark.parametrize("returned", ["model", "keras.Sequential([L.Dense(3, input_shape=(3,)), model])"])
@pytest.mark.parametrize("repeated", ["L.LeakyReLU(0.1)", "L.Dense(2, 'tanh')"])
def test_a_layer_that_a_sequential_has_twice_is_called_twice(repeated, returned):
    source = f"""
        def build():
            twice = {repeated}
            model = keras.Sequential([L.Dense(2, input_shape=(3,)), twice, L.Dense(2), twice])
            return {returned}
    """
    assert_converts("own.py:build", trained(source))


LOOP = """
    inputs = x = keras.Input((3,))
    for scale in (2, 3, 5):
        x = L.Lambda(lambda x: x * scale)(x)
    model = keras.Model(inputs, L.Dense(1, kernel_initializer="ones")(x))
"""


@pytest.mark.parametrize(("by", "factor"), [("tensorflow==1.15", 2 * 3 * 5), ("tensorflow==2.1", 5**3)])
@pytest.mark.parametrize("source", [LOOP, f"def model():{LOOP}    return model"], ids=["global", "closure"])
def test_a_lambda_keeps_the_value_of_its_loop_where_a_graph_did(source, by, factor):
    names = {"keras": tf_keras, "L": tf_keras.layers}
    exec(textwrap.dedent(LOOP), names)
    names["model"].save_weights("ckpt")
    write(source)
    converted = migration.load_model("ckpt", build="own.py:model", saved_by=by)
    np.testing.assert_allclose(converted(X), factor * X.sum(1, keepdims=True), 1e-5)


def test_code_may_rename_the_layers_of_a_finished_model():
    """Keras then saved an architecture without calls."""
    source = """
        def build():
            inputs = keras.Input((3,))
            model = keras.Model(inputs, L.Dense(1, kernel_initializer="ones")(inputs))
            for layer in model.layers:
                layer.{} = "first_" + layer.name
            return model
    """
    names = {"keras": tf_keras, "L": tf_keras.layers}
    exec(textwrap.dedent(source.format("unused")), names)
    names["build"]().save("model.h5")
    with h5py.File("model.h5", "r+") as file:  # As Keras 2.2.4 wrote it.
        config = json.loads(file.attrs["model_config"])
        config["config"] |= {"input_layers": [], "output_layers": []}
        file.attrs["model_config"] = json.dumps(config)
    with pytest.raises(migration.MigrationError, match=r"(?s)renamed.*--build"):
        migration.load_model("model.h5")
    write(source.format("name"))
    np.testing.assert_allclose(migration.load_model("model.h5", build="own.py:build")(X), X.sum(1, keepdims=True), 1e-5)
