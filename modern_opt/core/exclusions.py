"""Weight decay that spares some weights, and remembers which when it is saved."""

from collections.abc import Sequence
from typing import Any

from modern_opt.core import names
from modern_opt.core.rule import RuleOptimizer
from modern_opt.core.types import Variable


class DecayWithExclusions(RuleOptimizer):
    """Adds `exclude_from_weight_decay`, a list of regular expressions for weight paths."""

    rule_decays_weights = True

    def __init__(self, *args: Any, exclude_from_weight_decay: Sequence[str] | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Keras has a method with the argument's name.
        self.decay_exclusions = list(exclude_from_weight_decay or ())

    def build(self, variables: Sequence[Variable]) -> None:
        names.warn_of_unused("exclude_from_weight_decay", self.decay_exclusions, variables, names.matches_pattern)
        super().build(variables)

    def weight_terms(self, variable: Variable) -> dict[str, Any]:
        excluded = names.first_match(self.decay_exclusions, variable, names.matches_pattern)
        return {} if excluded is None else {"decays": False}

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"exclude_from_weight_decay": list(self.decay_exclusions)}
