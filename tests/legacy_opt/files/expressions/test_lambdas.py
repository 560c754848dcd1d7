import json

import pytest

from legacy_opt.files.expressions import lambdas
from legacy_opt.files.expressions.nodes import UntranslatableError
from tests.support.bytecode import lambda_config
from tests.support.cases import DATA, names

EXPECTED = {
    "scaled": "(x[:, 1:-1] * 2.5) - 1",
    "swapped": (
        "K.concatenate([pair[1] + tf.reduce_sum(pair[0][..., ::2], axis=-1, keepdims=True), -pair[0][1:]], axis=1)"
    ),
    "compared": "K.cast(x >= 0.5, 'float32') * K.sum((K.int_shape(x)[1] ** 2) % 3, [0, 1, 2])",
}


def test_a_later_python_is_refused_and_not_misread():
    for function in json.loads((DATA / "bytecode" / "3.13.json").read_text()).values():
        with pytest.raises(UntranslatableError, match=r"3\.13 or later"):
            lambdas.recover({"function": function}, tf1=False)


@pytest.mark.parametrize("python", [name for name in names("bytecode") if name != "3.13.json"])
def test_every_python_gives_the_same_expression(python):
    stored = json.loads((DATA / "bytecode" / python).read_text())
    assert {name: lambdas.recover({"function": stored[name]}, tf1=False).source for name in EXPECTED} == EXPECTED
    with pytest.raises(UntranslatableError, match="branches"):
        lambdas.recover({"function": stored["branching"]}, tf1=False)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("lambda x: x * latent_dim", "global `latent_dim`"),
        ("lambda x: helper(x)", "calls `helper`"),
        ("lambda x: tf.io.read_file(x)", "calls `tf.io.read_file`"),
        ("lambda x: x.__class__.__init__()", "not among the allowed"),
        ("lambda x: [y for y in x]", "comprehension"),
        ("lambda x, mask=None: x * mask", "`mask` parameter"),
        ("lambda x: [x] * 1000 * 1000", "too long"),
        ("lambda x: 'a' * x", "text"),
    ],
)
def test_anything_else_is_refused_by_name(source, reason):
    with pytest.raises(UntranslatableError, match=reason):
        lambdas.recover(lambda_config(source), tf1=False)


def test_a_global_can_come_from_the_users_code():
    assert lambdas.recover(lambda_config("lambda x: x * size"), tf1=False, known_globals={"size": 3}).source == "x * 3"


def test_a_random_draw_that_is_used_twice_is_drawn_once():
    config = lambda_config("def f(x):\n noise = K.random_normal((2,))\n return noise * noise")
    assert lambdas.recover(config, tf1=False).source == "t1 = K.random_normal([2]); t1 * t1"


@pytest.mark.parametrize("folder", ["keras", "/lib/tf_keras/src", r"C:\lib\tensorflow\python\keras"])
def test_a_function_of_keras_itself_is_known_by_its_path(folder):
    config = lambda_config("def l2_normalize(x): return private(x)", filename=f"{folder}/backend.py")
    assert lambdas.recover(config, tf1=False).source == "K.l2_normalize(x)"


def test_a_function_of_the_users_is_not_taken_for_that_of_keras_with_its_name():
    config = lambda_config("def l2_normalize(x): return x / 2", filename="/lib/bert4keras/backend.py")
    assert lambdas.recover(config, tf1=False).source == "x / 2"
    named = {"function": "l2_normalize", "function_type": "function"}
    for config in (named, named | {"module": "__main__"}):
        with pytest.raises(UntranslatableError, match="your own `l2_normalize`"):
            lambdas.recover(config, tf1=False)
