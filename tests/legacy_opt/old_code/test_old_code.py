import sys
import textwrap

import keras
import numpy as np
import pytest
import tf_keras

import legacy_opt
import migration
from tests.support.cases import THIRD_PARTY, names
from tests.support.third_party import ThirdParty


def imported(folder, source, **options):
    (folder / "old.py").write_text(textwrap.dedent(source))
    return legacy_opt.import_file(folder / "old.py", **options)


def test_old_code_leaves_both_of_todays_libraries_alone(tmp_path):
    before = tf_keras.backend.flatten, dict(tf_keras.utils.get_custom_objects()), tf_keras.optimizers.Adam
    (tmp_path / "sibling.py").write_text("import keras\nVERSION = keras.__version__\n")
    module = imported(
        tmp_path,
        """
        import sys, keras, keras.backend as K, sibling
        from keras.utils.generic_utils import get_custom_objects
        original, K.flatten = K.flatten, None
        keras.optimizers.Spoiled = sys.modules["tensorflow.keras.backend"] = get_custom_objects()["spoiled"] = 1

        def later():
            import tensorflow as tf
            from tensorflow.python.training import training_ops
            return tf.assign, training_ops.resource_apply_momentum
        """,
    )
    module.K.flatten = module.original
    assert all(map(callable, module.later()))
    assert module.sibling.VERSION == "2.2.4"
    assert (tf_keras.backend.flatten, tf_keras.utils.get_custom_objects(), tf_keras.optimizers.Adam) == before
    assert sys.modules["keras"] is keras
    assert not {"old", "sibling"} & sys.modules.keys()
    assert sys.modules.get("tensorflow.keras.backend") != 1
    for library in (keras, tf_keras):
        model = library.Sequential([library.Input((1,)), library.layers.Dense(1)])
        model.compile("sgd", "mse")
        losses = model.fit(np.ones((1, 1)), np.full((1, 1), 9.0), epochs=2, verbose=0).history["loss"]
        assert losses[1] < losses[0]


@pytest.mark.parametrize(
    ("method", "era", "old_style"),
    [("get_updates", None, True), ("_resource_apply_dense", None, False), ("get_updates", "tf-2", False)],
)
def test_the_source_decides_which_base_class_is_meant(tmp_path, method, era, old_style):
    module = imported(
        tmp_path,
        f"import tensorflow as tf\nclass Mine(tf.keras.optimizers.Optimizer):\n def {method}(self): pass",
        era=era,
    )
    assert issubclass(module.Mine, legacy_opt.Optimizer) == old_style


@pytest.mark.parametrize(
    "source", ["from keras.utils import multi_gpu_model", "import keras\nkeras.utils.multi_gpu_model"]
)
def test_a_missing_name_is_named(tmp_path, source):
    with pytest.raises((ImportError, AttributeError), match=r"keras\.utils\.multi_gpu_model"):
        imported(tmp_path, source)


@pytest.mark.slow
@pytest.mark.parametrize("name", names("old_code"))
def test_a_third_party_optimizer_runs_lifts_and_converts(name, monkeypatch, out):
    monkeypatch.syspath_prepend(THIRD_PARTY)
    case = ThirdParty(name)
    with legacy_opt.graph_mode():
        model = case.network(tf_keras)
        model.compile(case.make(), "mse")
        case.assert_finishes(model)
    model = case.network(keras)
    model.compile(migration.lift(case.make), "mse")
    case.assert_finishes(model)
    if (case.folder / "model.h5").exists():
        path = THIRD_PARTY.joinpath(*case.spec["module"].split("."))
        code = [path if path.is_dir() else path.with_suffix(".py")]
        assert migration.convert(case.folder / "model.h5", out, code=code).status == "verified"
        case.assert_finishes(migration.load_model(out, code=code), first=6)


@pytest.mark.parametrize("era", ["keras-2.2", "tf-1.15", "tf-2.15"])
def test_star_imports_leave_the_modules_of_the_script_alone(tmp_path, era):
    packages = "activations backend constraints initializers layers losses metrics models optimizers regularizers utils"
    source = "import inspect, logging, random, tensorflow as tf\nbefore = inspect, logging, random, tf\n"
    source += "".join(f"from keras.{name} import *\n" for name in packages.split())
    module = imported(tmp_path, source, era=era)
    assert (module.inspect, module.logging, module.random, module.tf) == module.before
    assert all(map(callable, (module.Dense, module.Adam, module.to_categorical, module.mean, module.l2)))


@pytest.mark.parametrize(("patience", "weight"), [(1, -2), (9, -8)])
def test_early_stopping_restores_only_when_it_stops(tmp_path, patience, weight):
    """Each step multiplies the weight by -2."""
    (tmp_path / "stopping.py").write_text("from tensorflow import keras\n")
    old = legacy_opt.import_file(tmp_path / "stopping.py", era="tf-2.4").keras
    model = old.Sequential([old.layers.Dense(1, use_bias=False, kernel_initializer="ones", input_shape=(1,))])
    model.compile(old.optimizers.SGD(1.5), "mse")
    stopping = old.callbacks.EarlyStopping("loss", patience=patience, restore_best_weights=True)
    model.fit(np.ones((1, 1)), np.zeros((1, 1)), epochs=3, verbose=0, callbacks=[stopping])
    assert model.get_weights()[0].item() == weight


@pytest.mark.parametrize(("era", "by_model", "by_sequential"), [("2.3", True, True), ("2.6", False, True)])
def test_a_model_takes_other_lengths_where_its_release_did(tmp_path, era, by_model, by_sequential):
    source = """
        import numpy as np
        from tensorflow import keras

        def takes_two_steps(model):
            try:
                return model.predict(np.ones((1, 2, 1))).shape == (1, 2, 1)
            except ValueError:
                return False

        inputs = keras.Input((3, 1))
        model = keras.Model(inputs, keras.layers.ReLU()(inputs))
        found = takes_two_steps(model), takes_two_steps(keras.Sequential([keras.layers.ReLU(input_shape=(3, 1))]))
    """
    assert imported(tmp_path, source, era=f"tf-{era}").found == (by_model, by_sequential)


ESTIMATING = """
import tensorflow as tf
from tensorflow.compat.v1 import estimator
from tensorflow_estimator.python.estimator.head import regression_head

class Canned(estimator.Estimator):
    pass

TRAIN = tf.estimator.ModeKeys.TRAIN
"""


def test_a_library_with_estimators_can_be_imported_but_cannot_make_one(tmp_path):
    (tmp_path / "library.py").write_text(ESTIMATING)
    library = legacy_opt.import_file(tmp_path / "library.py")
    assert library.TRAIN == "train"
    for make in (library.Canned, library.regression_head.RegressionHead, library.tf.estimator.train_and_evaluate):
        with pytest.raises(legacy_opt.MigrationError, match="has no Estimators"):
            make()
