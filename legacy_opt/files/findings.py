"""What reading and planning have to tell the user."""

from dataclasses import dataclass, field
from enum import StrEnum

from legacy_opt.errors import MigrationError


class Option(StrEnum):
    """An option that supplies what a file lacks."""

    CODE = "--code"
    OPTIMIZER = "--optimizer"
    LOSS = "--loss"
    SAVED_BY = "--saved-by"
    SELECT = "--select"


@dataclass(frozen=True)
class Problem:
    """Something that cannot be carried over.

    Attributes:
        needs: The options that would solve it.
        training_only: Whether it leaves the predictions alone, so that it is no loss to an uncompiled model.
    """

    cause: str
    remedy: str = ""
    needs: tuple[Option, ...] = ()
    training_only: bool = False

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}".strip()

    def as_error(self) -> MigrationError:
        return MigrationError(self.cause, self.remedy)


@dataclass
class AppliedRule:
    """A rule that changed something, and the layers that it changed."""

    name: str
    reason: str
    where: list[str]


@dataclass
class Findings:
    """The account of one model. Each thing is listed once, however often it is found.

    Attributes:
        rules: The rules that changed something, by name.
        blockers: What makes the conversion impossible.
        gaps: What is left behind, or is not pinned down.
        notes: What else the user should know.
        expressions: The recovered source of each Lambda layer, by layer.
        drifts: Whether `--stock` made training differ on purpose.
        metrics_may_drift: Whether `--stock` took a metric that differs on some data.
    """

    rules: dict[str, AppliedRule] = field(default_factory=dict)
    blockers: list[Problem] = field(default_factory=list)
    gaps: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    expressions: dict[str, str] = field(default_factory=dict)
    drifts: bool = False
    metrics_may_drift: bool = False

    def applied(self, name: str, reason: str, where: str | None = None) -> None:
        rule = self.rules.setdefault(name, AppliedRule(name, reason, []))
        if where:
            rule.where.append(where)

    def withdraw(self, name: str, where: str | None = None) -> None:
        """Take back `applied`."""
        rule = self.rules.get(name)
        if rule and where in rule.where:
            rule.where.remove(where)
        if rule and not rule.where:
            del self.rules[name]

    def block(self, *problems: Problem) -> None:
        self.blockers = list(dict.fromkeys([*self.blockers, *problems]))

    def gap(self, *problems: Problem) -> None:
        self.gaps = list(dict.fromkeys([*self.gaps, *problems]))

    def drift(self, cause: str) -> None:
        self.gap(Problem(cause))
        self.drifts = True

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
