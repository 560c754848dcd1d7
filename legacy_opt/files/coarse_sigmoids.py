"""Outputs whose training may have hung on the last digits of an old sigmoid, which neither engine repeats."""

from collections.abc import Iterator

from legacy_opt.files import changes
from legacy_opt.files.concerns.traits import loss_class
from legacy_opt.files.config import outputs
from legacy_opt.files.findings import Problem
from legacy_opt.files.source import Source

SMALL = 1e-5
"""Below it, an error of 1e-7 is more than a hundredth."""


def magnifying(source: Source) -> dict[int, str]:
    """Their names, by position. Only a Poisson loss carries that error into its gradient: in others, it cancels."""
    is_coarse = any(origin.has(changes.SIGMOID_IS_COARSE) for origin in (source.origin, *source.candidates))
    if not (is_coarse and source.objectives):
        return {}
    names, refs = outputs.output_names(source.model), outputs.output_refs(source.model)
    return {
        index: name
        for index, (name, ref, loss) in enumerate(zip(names, refs, source.objectives.losses, strict=False))
        if loss and loss_class(loss) == "Poisson" and outputs.final_activation(source.model, ref) == "sigmoid"
    }


def gaps(source: Source) -> Iterator[Problem]:
    """For `legacy_opt`, which has no inputs to tell how small they get."""
    for name in magnifying(source).values():
        yield Problem(
            f"Where output {name!r} gets below {SMALL:g}, its Poisson loss magnifies rounding that is not repeated "
            f"here. {changes.SIGMOID_IS_COARSE.what}",
            "See whether it does on your own data.",
            training_only=True,
        )
