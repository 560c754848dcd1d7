"""The losses, penalties, metrics and optimizer of a model that comes from code."""

import textwrap

import h5py
import numpy as np
import pytest
import tf_keras

import legacy_opt
import migration
from tests.support.builders import PLAIN, TOLD, T, X, assert_converts, trained, write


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


SCALED = """
    def scaled(by):
        def own(t, y): return by * K.mean(K.abs(y - t), -1)
        return own

    class Scaled:
        __name__ = "Scaled"
        def __init__(self, by=1): self.by = by
        def __call__(self, t, y): return self.by * K.mean(K.abs(y - t), -1)

    class Unsaved(keras.losses.Loss):
        def __init__(self, by=1, **kwargs):
            super().__init__(**kwargs)
            self.by = by
        def call(self, t, y): return self.by * K.mean(K.abs(y - t), -1)

    def nameless(by): return lambda t, y: by * K.mean(K.abs(y - t), -1)

    def disguised(by):
        import functools
        return functools.wraps(keras.losses.mean_absolute_error)(scaled(by))

    class Saved(Unsaved):
        def get_config(self): return dict(super().get_config(), by=self.by)

    def build():
        x = L.Input((3,))
        model = keras.Model(x, [L.Dense(2, name=name, kernel_initializer="zeros")(x) for name in "ab"])
        model.compile("sgd", [{0}(2), {0}(3)], metrics={1})
        return model
"""


def save_whole(source):
    names = {"keras": tf_keras, "L": tf_keras.layers, "K": tf_keras.backend}
    exec(textwrap.dedent(source), names)
    model = names["build"]()
    model.test_on_batch(X, [T, T])
    model.save("whole.h5")


def logs_of_both_engines():
    report = migration.convert("whole.h5", "out.keras", build="own.py:build", verify=False)
    assert not report.problems
    names = {}
    exec("\n".join(report.open_with), names)
    models = names["model"], legacy_opt.load_model("whole.h5", build="own.py:build")
    return [model.test_on_batch(X, [np.ones((4, 2))] * 2, return_dict=True) for model in models]


@pytest.mark.parametrize("maker", ["scaled", "Scaled", "Unsaved", "nameless", "disguised"])
def test_losses_that_a_whole_file_does_not_tell_apart_are_those_of_the_script(maker):
    write(source := SCALED.format(maker, "{'b': [scaled(4)]}"))
    save_whole(source)
    for logs in logs_of_both_engines():
        assert logs == pytest.approx({"loss": 5, "a_loss": 2, "b_loss": 3, "b_own": 4})


@pytest.mark.parametrize("changed", ["Saved(30)", "Saved([30])", "Saved(None)", "Saved(K.constant(30))"])
def test_a_setting_that_the_file_has_wins_over_the_script(changed):
    save_whole(source := SCALED.format("Saved", None))
    write(source.replace("Saved(3)", changed))
    assert [logs["loss"] for logs in logs_of_both_engines()] == pytest.approx([5, 5])


def test_gradients_that_the_script_replaces(plain):
    write(f"model = {PLAIN}\nsgd = keras.optimizers.SGD()\nsgd.get_gradients = print\nmodel.compile(sgd, 'mse')")
    report = migration.convert("weights.h5", "out.keras", build="own.py:model", verify=False)
    assert "The `get_gradients` that the code gives SGD is left out." in report.problems


@pytest.mark.parametrize(
    ("arguments", "lost"), [("", None), ("clipnorm=0.5", "clipnorm=0.5"), ("beta_1=0.5", "beta_1=0.5")]
)
def test_an_optimizer_whose_config_leaves_out_that_of_its_base(plain, arguments, lost):
    own = "class Own(keras.optimizers.legacy.Adam):\n    def get_config(self): return {'learning_rate': 0.1}\n"
    write(f"{own}model = {PLAIN}\nmodel.compile(Own(0.1, {arguments}), 'mse')")
    found = " ".join(migration.convert("weights.h5", "out.keras", build="own.py:model", verify=False, **TOLD).problems)
    assert f"leaves out {lost}" in found if lost else "leaves out" not in found
