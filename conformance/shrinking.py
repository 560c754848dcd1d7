"""Makes a failure small: a packed model falls into its cells, and a random one loses what the failure does not need."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from conformance.design import Container, Design
from conformance.old_stack import Recording
from conformance.verdict import Verdict


def split(recording: Recording, verdict: Verdict) -> list[Design]:
    """The cells that the failure names, each alone, and the rest together. If it names none, two halves."""
    design = recording.design
    kept = recording.answer.get("kept", list(range(len(design.outputs))))
    suspects = [kept[position] for position in _named(recording, verdict)]
    rest = [index for index in kept if index not in suspects]
    groups = [*([index] for index in suspects), rest] if suspects else [kept[: len(kept) // 2], kept[len(kept) // 2 :]]
    return [design.with_outputs(group) for group in groups if group]


def _named(recording: Recording, verdict: Verdict) -> Iterator[int]:
    text = "\n".join([*verdict.convert_details, *verdict.legacy_details])
    layers = recording.answer.get("layers", [])
    for position, names in enumerate(layers):
        own = set(names).difference(*(others for others in layers if others is not names))
        is_mentioned = any(re.search(rf"[`'\"]{re.escape(name)}[`'\"]", text) for name in own)
        if is_mentioned or re.search(
            rf"^prediction[a-z ]*/{position}:|/(weighted_)?{re.escape(names[0])}_\D", text, re.M
        ):
            yield position


def shrink(design: Design, still_fails: Callable[[Design], bool]) -> Design:
    while smaller := next(filter(still_fails, _simpler(design)), None):
        design = smaller
    return design


def _simpler(design: Design) -> Iterator[Design]:
    """Designs that lack one thing of `design`, the larger cuts first."""
    plain = Design((), (), ())
    candidates = [replace(design, optimizer=None)] if design.container is not Container.CHECKPOINT else []
    candidates.append(replace(design, container=Container.H5))
    candidates += [design.with_outputs([index]) for index in range(len(design.outputs))]
    candidates += [_without(design, step.name, on) for step in design.steps for on in step.on]
    for index, step in enumerate(design.steps):
        simpler = [replace(step, frozen=False), replace(step, shares=None)]
        if len(step.inner) > 1:
            simpler += [replace(step, inner=(*step.inner[:i], *step.inner[i + 1 :])) for i in range(len(step.inner))]
        elif step.inner:
            simpler.append(replace(step.inner[0], name=step.name, on=step.on, shares=step.shares))
        candidates += [replace(design, steps=(*design.steps[:index], s, *design.steps[index + 1 :])) for s in simpler]
    if design.optimizer:
        bare = tuple(replace(output, metrics=(), weighted_metrics=(), weight=1.0) for output in design.outputs)
        candidates += [replace(design, optimizer=plain.optimizer), replace(design, outputs=bare)]
        candidates += [replace(design, sample_weights=False)]
    candidates += [
        replace(design, sequential=False),
        replace(design, fixed_batch=False),
        replace(design, deferred=False),
    ]
    return (candidate for candidate in dict.fromkeys(candidates) if candidate != design)


def _without(design: Design, name: str, stand_in: str) -> Design:
    def moved(tensor: str) -> str:
        return stand_in if tensor == name else tensor

    steps = tuple(replace(step, on=tuple(map(moved, step.on))) for step in design.steps)
    outputs = tuple(replace(output, of=moved(output.of)) for output in design.outputs)
    return replace(design, steps=steps, outputs=outputs).pruned()
