from dataclasses import dataclass, field

from migration.reporting.report import Check


@dataclass
class Outcome:
    """What a check found. `faults` make the status `differs`, and `unchecked` makes it `partial`."""

    reference: str = "legacy_opt on tf_keras"
    stack: str | None = None
    checks: list[Check] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, check: Check, *, may_drift: bool = False, cause: str = "") -> None:
        check.decides = not may_drift
        self.checks.append(check)
        if may_drift:
            self.unchecked.append(f"Measured drift of the {check.name}: up to {check.largest:.2g}.")
        elif not check.passed:
            self.faults.append(
                f"The {check.name} differ by {check.difference:.2g} at {check.where}; "
                f"the tolerance is {check.tolerance:.2g}.{cause}"
            )
