from legacy_opt.files.config import tree
from migration.rules.plan import make_plan
from tests.support.rules import source_of, stored

DROPOUT, DENSE = stored("Dropout", rate=0.5), stored("Dense", units=2)


def steps(*calls):
    """Of a chain of layers, each with the keywords of its call."""
    layers = [stored("InputLayer", name="n0", batch_input_shape=[None, 2]) | {"name": "n0", "inbound_nodes": []}]
    for number, (layer, keywords) in enumerate(calls, 1):
        named = layer | {"name": f"n{number}", "config": layer["config"] | {"name": f"n{number}"}}
        layers.append(named | {"inbound_nodes": [[[f"n{number - 1}", 0, 0, keywords]]]})
    ends = {"input_layers": [["n0", 0, 0]], "output_layers": [[f"n{len(calls)}", 0, 0]]}
    plan = make_plan(source_of(tree.parse(stored("Model", name="model", layers=layers, **ends))))
    return [(step.layer.name, step.kwargs) for step in plan.model.steps]


def test_fixed_phase():
    assert steps((DROPOUT, {"training": True}), (DROPOUT, {})) == [
        ("FixedPhase", {"fixed_training": True}),
        ("Dropout", {}),
    ]


def test_a_fixed_phase_that_reaches_no_other_layer_stays_stock():
    calls = (DROPOUT, {}), (DROPOUT, {"training": True}), (DENSE, {}), (DROPOUT, {"training": False})
    assert steps(*calls) == [(layer["class_name"], keywords) for layer, keywords in calls]
