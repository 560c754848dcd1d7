from legacy_opt.files.config import tree
from migration.rules.plan import make_plan
from tests.support.rules import source_of, stored


def planned(loss, first="z", **options):
    heads = [stored("Dense", name=name, units=1) | {"inbound_nodes": [[["x", 0, 0, {}]]]} for name in (first, "a")]
    layers = [stored("InputLayer", name="x", batch_input_shape=[None, 2]), *heads]
    ends = {"input_layers": [["x", 0, 0]], "output_layers": [[first, 0, 0], ["a", 0, 0]]}
    plan = make_plan(
        source_of(tree.parse(stored("Functional", name="model", layers=layers, **ends)), loss=loss), **options
    )
    return plan.model.old_names, "old-names" in plan.findings.rules, " ".join(plan.findings.notes)


def test_old_names():
    assert planned({"z": "mse", "a": "mae"})[:2] == planned(["mse", None])[:2] == ((["z", "a"], {}, True), True)
    assert planned("mse", "z/1")[0] == (["z_1", "a"], {"z/1": "z_1"}, True)


def test_a_stock_model_with_several_outputs_says_how_keras_3_differs():
    for names, is_applied, notes in (planned("mse"), planned({"z": "mse", "a": "mae"}, stock=True)):
        assert (names, is_applied) == (None, False)
        assert all(words in notes for words in ("another order", "not as a dictionary", "short last batch"))


def test_the_log_that_a_single_loss_no_longer_has_is_named():
    assert "no longer have `a_loss`" in planned([None, "mse"])[2]
    assert "no longer have" not in planned("mse")[2]
