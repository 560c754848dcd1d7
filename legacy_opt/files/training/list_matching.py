"""Works out which weights the list of a `get_updates` optimizer belongs to."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from legacy_opt.files.findings import Findings, Problem
from legacy_opt.files.training import slots
from legacy_opt.files.training.optimizer_spec import OptimizerSpec
from legacy_opt.files.training.slots import ArrayShape
from legacy_opt.files.training.state import COUNTER, OptimizerState
from legacy_opt.files.weights.array import Array
from legacy_opt.files.weights.weight import Weight, trainable_by_flags

Options = list[list[Weight]]
"""The groups of weights of which exactly one was trained. One may be empty."""


class NoMatchError(Exception):
    """The state cannot be used. Its message says why."""


@dataclass
class ListMatcher:
    """Matches the list of a `get_updates` optimizer, in which only order and shape identify an array."""

    spec: OptimizerSpec
    weights: list[Weight]
    with_repeats: list[Weight]
    sorted_by_name: bool

    def match(self, state: OptimizerState, findings: Findings) -> None:
        spec, core = self.spec, self.spec.core
        scalars, arrays = slots.split_scalars(spec, state.listed)
        if not arrays:
            return
        if not scalars and core.settings.get("decay") and COUNTER not in state.scalars:
            cause = (
                f"{core.name} has `decay`, which depends on a step counter that this Keras did not save, "
                "so the rate restarts undecayed."
            )
            findings.gap(Problem(cause, """If you know the count, pass --optimizer '{"iterations": N}'."""))
        if not scalars and core.record.needs_counter:
            raise NoMatchError(f"The state of {core.name} lacks its step counter.")
        kinds = len(slots.groups(spec))
        for blocks in (kinds + 1, kinds) if slots.has_placeholders(spec) else (kinds,):
            count, rest = divmod(len(arrays), blocks)
            by_kind = [arrays[kind * count : (kind + 1) * count] for kind in range(kinds)]
            shapes = [[array.shape for array in block] for block in by_kind]
            if rest or any(found != shapes[0] for found in shapes):
                continue
            if (trained := self._find_trained(shapes[0])) is not None:
                _report_repeats(trained, spec, findings)
                state.listed = scalars + [slot for block in by_kind for slot in self._by_weight(block, trained)]
                with_slots = set(trained)
                without = [weight for weight in trainable_by_flags(self.weights) if not spec.has_slots_for(weight)]
                state.trained = [weight for weight in self.weights if weight in with_slots or weight in without]
                return
        raise NoMatchError(
            f"The {len(arrays)} stored arrays of {core.name} cannot be matched to weights in exactly one way."
        )

    def _parts(self, weights: Sequence[Weight]) -> list[Array]:
        """The stored arrays of `weights`, in the optimizer's order."""
        parts = [part for weight in weights for part in weight.parts]
        return sorted(parts, key=lambda part: part.name) if self.sorted_by_name else parts

    def _shapes(self, weights: Sequence[Weight]) -> list[ArrayShape]:
        return [part.shape for part in self._parts(weights)]

    def _by_weight(self, block: list[Array], trained: list[Weight]) -> list[Array]:
        """One kind of slot, in the order and the layout of `trained`."""
        of_part = dict(zip(self._parts(trained), block, strict=True))
        return [weight.layout([of_part[part] for part in weight.parts]) for weight in dict.fromkeys(trained)]

    def _find_trained(self, shapes: list[ArrayShape]) -> list[Weight] | None:
        """The slots were made for what was trainable at compile time, which the saved flags may contradict."""
        candidates = [w for w in self.weights if w.learnable is not False and self.spec.has_slots_for(w)]
        by_flags = [weight for weight in candidates if not weight.frozen]
        if self._shapes(by_flags) == shapes:
            return by_flags
        trained = set(by_flags)
        with_repeats = [weight for weight in self.with_repeats if weight in trained]
        if self._shapes(with_repeats) == shapes:
            return with_repeats
        by_layer = groupby(candidates, lambda weight: weight.address.parent if weight.learnable else weight.address)
        layers = [(list(group), True) for _, group in by_layer]
        # Keras did not save the flag of a nested model itself.
        tops = [list(group) for _, group in groupby(by_flags, lambda weight: weight.address.top)]
        models = [(group, any(weight.layer != weight.address.top for weight in group)) for group in tops]
        for units in (layers, models):
            if self.sorted_by_name:
                units = sorted(units, key=lambda unit: self._parts(unit[0])[0].name)
            options = [[[], group] if is_optional else [group] for group, is_optional in units]
            if (chosen := self._only_choice(options, shapes)) is not None:
                found = set(chosen)
                return [weight for weight in candidates if weight in found]
        return None if self.sorted_by_name else self._only_choice(_first_of_each_custom_layer(by_flags), shapes)

    def _only_choice(self, options: Sequence[Options], shapes: list[ArrayShape]) -> list[Weight] | None:
        """The one way to take one of each `options` so that the shapes, in order, are `shapes`. Else None."""
        ways: dict[int, list[Weight] | None] = {0: []}  # By shapes used so far; None marks several.
        for groups in options:
            before, ways = ways, {}
            for group in groups:
                unit = self._shapes(group)
                for used, way in before.items():
                    if shapes[used : (end := used + len(unit))] == unit:
                        ways[end] = None if end in ways or way is None else [*way, *group]
        return ways.get(len(shapes))


def _first_of_each_custom_layer(weights: list[Weight]) -> list[Options]:
    """A custom layer lists the weights that train before its others."""
    options = []
    for _, found in groupby(weights, lambda weight: weight.owner if weight.learnable is None else weight.address):
        group = list(found)
        is_custom = group[0].learnable is None
        options.append([group[:count] for count in range(len(group) + 1)] if is_custom else [group])
    return options


def _report_repeats(trained: list[Weight], spec: OptimizerSpec, findings: Findings) -> None:
    """Before Keras 2.3, a weight got slots and an update for each model or wrapper that held it. All were alike."""
    if repeated := next((weight for weight, count in Counter(trained).items() if count > 1), None):
        listed = f"This Keras gave its optimizer the weights of the shared layer {repeated.layer!r} more than once"
        findings.note(f"{listed}. Those updates raced, so that one or all of them counted. One does now.")
        if any(part.settings.get("clipnorm") or part.inner for part in spec.chain):
            findings.gap(
                Problem(f"{listed}, so that {spec} may have counted them as often in a norm. Now it does not.")
            )
