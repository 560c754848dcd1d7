from legacy_opt.files.weights import sharing
from tests.support.rules import sequential, source_of, stored


def in_two_wrappers(regularizer):
    dense = stored("Dense", name="dense", units=2, kernel_regularizer=regularizer)
    source = source_of(sequential([3, 2], *(stored("TimeDistributed", name=name, layer=dense) for name in "ab")))
    sharing.repeat_penalties(source.model, source.weights, sharing.tie(source.model, source.weights), source.findings)
    return [layer.inner["layer"].settings["kernel_regularizer"] for layer in source.model.layers[-2:]], source.findings


def test_repeated_penalties():
    penalties, findings = in_two_wrappers(stored("L1L2", l1=0.25, l2=1.0))
    assert penalties == [stored("L1L2", l1=0.5, l2=2.0)] * 2
    assert list(findings.rules) == ["repeated-penalties"]


def test_a_repeated_penalty_of_another_class_is_reported():
    penalties, findings = in_two_wrappers(stored("Own"))
    assert penalties == [stored("Own")] * 2
    assert "now counts once" in findings.gaps[0].cause
