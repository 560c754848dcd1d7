"""Each result renders itself, from primitives that know no result."""

from pathlib import Path

from migration.reporting.comparison import Comparison, VariableResult
from migration.reporting.inspection import Inspection
from migration.reporting.rendering import as_plain_text
from migration.reporting.report import AppliedRule, Check, Report, Status
from migration.reporting.summary import Row, Summary
from tests.support.cases import run_python


def test_importing_the_package_loads_no_library():
    result = run_python("-c", "import sys, migration; print({'rich', 'numpy', 'click'} & set(sys.modules))")
    assert result.stdout == "set()\n", result.stderr


def test_a_report_that_differs_claims_nothing_as_carried():
    report = Report(Status.DIFFERS, Path("a.h5"), carried=["2 layers"], reference="the original")
    report.rules = [AppliedRule("rule", "Why.", list("abcde")), AppliedRule("other", "Why.", [])]
    report.checks = [Check("losses", 2, 1, "step 1", 3), Check("predictions", 0.25, 1, "y", 0.25)]
    assert str(report).splitlines() == [
        "differs: a.h5, nothing was written",
        "",
        "Rules",
        "  rule: Why. (a, b, c and 2 more)",
        "  other: Why.",
        "",
        "Checked against the original",
        "  losses: FAILED, largest difference 3 (tolerance 1 at step 1)",
        "  predictions: largest difference 0.25 (within 25% of the tolerance)",
    ]


def test_an_inspection_shows_step_zero():
    found = Inspection(Path("a.h5"), Status.UNCHECKED, "Keras 2.2.4", "H5", optimizer="SGD", becomes="SGD", steps=0)
    assert str(found).splitlines()[0] == "a.h5 should convert"
    assert str(found).splitlines()[-1] == "  optimizer: SGD, no state, at step 0; becomes SGD"


def test_a_comparison_lists_the_variables_that_differ_most():
    variables = [VariableResult(f"v{index}", 1, index, 1, 1) for index in range(40)]
    found = Comparison("a", "b", "exact", variables=variables, free_distances=[0], old_losses=[1], new_losses=[1])
    lines = str(found).splitlines()
    assert lines[2] == "On identical gradients (the 30 of 40 variables that differ most)"
    assert [line.split()[0] for line in lines[4:34]] == [f"v{index}" for index in range(39, 9, -1)]


def test_the_summary_puts_the_worst_last_and_spells_out_escapes():
    refused = Report(Status.REFUSED, Path("a\x1b"), problems=["a\x1b is [red]empty."])
    summary = Summary([Row(refused), Row(Report(Status.VERIFIED, Path("b"), Path("b.keras")), earlier=True)])
    assert as_plain_text(summary.render()).splitlines() == [
        "status    source  detail",
        "verified  b       -> b.keras (from an earlier run)",
        "refused   a\\x1b   is [red]empty.",
        "",
        "2 models: 1 verified, 1 refused",
    ]
    assert summary.to_dict()["status"] == "refused"
