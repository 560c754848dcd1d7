"""A checkpoint names no release. Whether that matters may show only inside the user's model."""

import warnings

import pytest
import tensorflow as tf
import tf_keras

import legacy_opt
from tests.support.cases import Case

HEAD = "import tensorflow as tf\nfrom tensorflow import keras\n"
NET = """
L, ADAM = keras.layers, keras.optimizers.legacy.Adam
LOGITS = keras.losses.BinaryCrossentropy(from_logits=True)

class Net(keras.Model):
    def __init__(self, mask_zero, last):
        super().__init__()
        self.table, self.last = L.Embedding(3, 2, mask_zero=mask_zero), last

    def call(self, x):
        return self.last(self.table(x))

def own(y_true, y_pred):
    return LOGITS(y_true, y_pred)

model = Net({})
model(tf.ones((1, 2)))
model.compile({}, {})
"""


def gaps(folder, net, loss, optimizer="ADAM()", is_compiled=True, **options):
    source = NET.format(net, optimizer, loss)
    (folder / "own.py").write_text(HEAD + source)
    exec(source if is_compiled else source.partition("model.compile")[0], names := {"tf": tf, "keras": tf_keras})
    model = names["model"]
    stepping = model.optimizer or eval(optimizer, names)
    stepping.apply_gradients((tf.ones_like(weight), weight) for weight in model.trainable_weights)
    path = tf.train.Checkpoint(model=model, optimizer=stepping).write(str(folder / "ckpt"))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        legacy_opt.load_model(path, build=f"{folder / 'own.py'}:model", **options)
    return " ".join(str(found.message) for found in caught if found.category is legacy_opt.IncompleteWarning)


@pytest.mark.parametrize(
    ("net", "loss", "change"),
    [
        ("True, L.Dense(1)", "'mse'", "A masked loss is divided by all steps"),
        ("True, keras.Sequential([L.ReLU(), L.GlobalAveragePooling1D()])", "'mse'", "ReLU"),
        ("False, L.Dense(1, 'sigmoid')", "LOGITS", "leave their logits on their output"),
        ("False, L.Dense(1, 'sigmoid')", "own", "leave their logits on their output"),
    ],
    ids=["masked-loss", "sublayer", "compiled-logits", "own-logits"],
)
def test_the_release_is_asked_for(net, loss, change, tmp_path):
    assert change in gaps(tmp_path, net, loss)


def test_a_sublayer_rules_out_the_releases_that_lacked_it(tmp_path):
    last = "keras.Sequential([L.UnitNormalization(), L.Dense(1, 'sigmoid')])"
    assert "leave their logits" not in gaps(tmp_path, f"False, {last}", "LOGITS")


def test_so_it_is_in_a_graph():
    case = Case("tf23-own-loss-of-logits")
    with legacy_opt.graph_mode(), pytest.warns(legacy_opt.IncompleteWarning, match="leave their logits"):
        legacy_opt.load_model(case.source, code=case.arguments["code"])


def test_it_is_not_where_real_logits_leave_the_model(tmp_path):
    assert "--saved-by" not in gaps(tmp_path, "False, keras.Sequential([L.ReLU(), L.Softmax(), L.Dense(1)])", "own")


@pytest.mark.parametrize(("release", "is_open"), [("2.3", True), ("2.4", False)])
def test_a_limit_in_a_loop_of_the_users_is_named_where_it_may_have_been_idle(release, is_open, tmp_path):
    found = gaps(tmp_path, "False, L.Dense(1)", "'mse'", "ADAM(clipnorm=1.0)", False, saved_by=f"tensorflow=={release}")
    assert ("If your code called `apply_gradients`" in found) == is_open
