import pytest

from legacy_opt.files.config import tree
from legacy_opt.files.config.masks import trace_masks
from legacy_opt.files.supplied import Supplied
from migration.rules.plan import make_plan
from tests.support.rules import literal, sequential, source_of, stored


def dense(name, **config):
    return stored("Dense", name=name, units=2, **config)


def rules(plan):
    assert not plan.findings.blockers
    return {name: rule.where for name, rule in plan.findings.rules.items()}


def test_legal_names():
    plan = make_plan(source_of(sequential([2], dense("a/b"), dense("a_b"), dense("_c"))))
    assert [step.layer.config["name"] for step in plan.model.steps] == ["a_b_", "a_b", "layer_c"]
    assert rules(plan) == {"legal-names": ["a/b -> a_b_", "_c -> layer_c"]}


def test_shared_layer():
    model = sequential([2], dense("twice"), stored("Sequential", name="inner", layers=[dense("twice")]))
    assert rules(make_plan(source_of(model))) == {}
    model.layers[1].shared_id = model.layers[2].layers[0].shared_id = 1
    plan = make_plan(source_of(model))
    outer, inner = plan.model.layers["twice"], plan.model.layers["inner"].layers["twice"]
    assert str(outer) == str(inner) == "modern_opt.compat.Shared"
    assert outer.config["layer"] is inner.config["layer"]
    assert list(rules(plan)) == ["shared-layer"]


def planned_with_state_for(trained, *layers):
    source = source_of(sequential([2], *layers), loss="mse")
    source.state.trained = [weight for weight in source.weights if weight.layer in trained]
    plan = make_plan(source)
    return [step.layer.config["trainable"] for step in plan.model.steps], rules(plan)


def test_frozen_as_compiled():
    assert planned_with_state_for(["b"], dense("a"), dense("b")) == ([False, True], {"frozen-as-compiled": ["a"]})
    assert planned_with_state_for(["b"], dense("a", trainable=False), dense("b")) == ([False, True], {})


def test_frozen_after_compile():
    wanted = ([True, True], {"frozen-after-compile": ["a"]})
    assert planned_with_state_for(["a", "b"], dense("a", trainable=False), dense("b")) == wanted


def test_hosted_layer():
    source = source_of(sequential([2], stored("Mine", name="own", size=3)), "keras 2.2.4")
    plan = make_plan(source, Supplied(["Mine"]))
    origin = {"keras_version": "2.2.4", "tensorflow": None, "backend": "tensorflow"}
    assert literal(plan.model.layers["own"]) == (
        "migration.custom_code.hosted.OldLayer",
        {"name": "own", "trainable": True, "saved": stored("Mine", name="own", size=3), "origin": origin},
    )
    assert rules(plan) == {"hosted-layer": ["own"]}
    assert "Mine is not one of Keras's own" in make_plan(source).findings.blockers[0].cause


def test_op_layers():
    layers = [
        stored("InputLayer", name="x", batch_input_shape=[None, 2]),
        stored("TFOpLambda", name="op", function="math.multiply") | {"inbound_nodes": [["x", 0, 0, {"y": 2.0}]]},
    ]
    model = stored("Functional", name="model", layers=layers, input_layers=[["x", 0, 0]], output_layers=[["op", 0, 0]])
    plan = make_plan(source_of(tree.parse(model)))
    (step,) = plan.model.steps
    assert (str(step.layer), step.layer.config["source"]) == ("modern_opt.compat.Expression", "tf.multiply(x, y=2.0)")
    assert rules(plan) == {"op-layers": ["op"]}


def test_translated():
    source = source_of(sequential([2], stored("Mine", name="own")))
    source.model.layers[1].translation = "{}"
    plan = make_plan(source)
    wanted = {"name": "own", "trainable": True, "old_name": "Mine", "translation": "{}"}
    assert literal(plan.model.layers["own"]) == ("modern_opt.translated.TranslatedLayer", wanted)
    assert (rules(plan), plan.findings.blockers) == ({"translated": ["Mine"]}, [])


def test_steeper_weights():
    gru = stored("GRU", name="gru", units=1, recurrent_activation="hard_sigmoid", return_sequences=True)
    last = stored("Activation", name="last", activation="hard_sigmoid")
    plan = make_plan(source_of(sequential([3, 2], stored("Bidirectional", name="both", layer=gru), last)), stock=True)
    assert not plan.findings.blockers
    assert len(plan.factors) == 6
    assert all(factors == pytest.approx([1.2, 1.2, 1]) for factors in plan.factors.values())
    assert [step.layer.name for step in plan.model.steps] == ["Bidirectional", "Rescaling", "Activation"]


@pytest.mark.parametrize(("settings", "masked"), [({"mask_zero": True}, True), ({"mask_value": 0}, True), ({}, False)])
def test_a_subclass_of_embedding_or_masking_makes_a_mask(settings, masked):
    assert trace_masks(sequential([2], stored("Mine", **settings))).outputs == [masked]
