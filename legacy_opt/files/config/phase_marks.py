"""Whether an old model was ever told that it trains.

A layer marked the tensor that it returned if it needed the phase, and a model with no mark on any output was not fed
one. `Layer.__call__` handed marks on. Code that went past it to `call` lost all but those of the last layer.
"""

from collections.abc import Collection
from dataclasses import dataclass

from legacy_opt.files import changes
from legacy_opt.files.changes import Change
from legacy_opt.files.config import distributed
from legacy_opt.files.config.graph import Call, CallKey, Ref, graph_of, refs_in
from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.origin import Origin

WAYS_TO_HIDE = (
    changes.WRAPPED_MODELS_HIDE_THE_PHASE,
    changes.STACKED_CELLS_HIDE_THE_PHASE,
    changes.DEFERRED_MODELS_HIDE_THE_PHASE,
)


def is_hidden(model: Model, origin: Origin, transparent: Collection[Layer], ways: Collection[Change]) -> bool:
    """Whether some of Keras's layers need the phase, and no output shows that if a release has these `ways`.

    `transparent` are the functions that are known to return their input.
    """
    has_loops = changes.WRAPPED_MODELS_HIDE_THE_PHASE in ways and bool(distributed.with_a_fixed_batch(model))
    marks, all_marks = _Marks(origin, transparent, ways, has_loops), _Marks(origin, transparent, (), has_loops=False)
    has_a_phase = any(layer.has_a_phase for layer in model.walk())
    return has_a_phase and any(all_marks.as_built(model)) and not any(marks.as_built(model))


@dataclass(frozen=True)
class _Marks:
    origin: Origin
    transparent: Collection[Layer]
    ways: Collection[Change]
    has_loops: bool
    """Whether TimeDistributed runs its layer in a loop, which no mark leaves."""

    def as_built(self, model: Model) -> list[bool]:
        is_deferred = model.was_built_on_data and changes.DEFERRED_MODELS_HIDE_THE_PHASE in self.ways
        return self._of_outputs(model, are_handed_on=not is_deferred)

    def _of_outputs(self, model: Model, *, are_handed_on: bool) -> list[bool]:
        network = graph_of(model)
        calls = {call.key: call for call in network.calls}
        fed_a_mark = set[CallKey]()

        def is_marked(ref: Ref) -> bool:
            return ref.key in fed_a_mark or (ref.key in calls and self._by_call(calls[ref.key], ref.index))

        for call in network.calls:
            shows_its_own = are_handed_on and isinstance(call.layer, Model) and any(self.as_built(call.layer))
            hands_on = are_handed_on or self._is_idle(call.layer)
            if shows_its_own or (hands_on and any(map(is_marked, call.refs))):
                fed_a_mark.add(call.key)
        return [is_marked(ref) for ref in refs_in(network.outputs)]

    def _is_idle(self, layer: Layer) -> bool:
        """The mark is on the tensor, so it passes a layer that returns its input."""
        if isinstance(layer, Model):
            return all(map(self._is_idle, layer.leaves()))
        return layer.returns_its_input or layer in self.transparent or (_is_dropout(layer) and not layer.has_a_phase)

    def _by_call(self, call: Call, index: int) -> bool:
        return call.kwargs.get("training") is None and self._by_layer(call.layer, index)

    def _by_layer(self, layer: Layer, index: int = 0) -> bool:
        """Whether its `call` marks that output."""
        hides_inner_marks = changes.WRAPPED_MODELS_HIDE_THE_PHASE in self.ways
        if isinstance(layer, Model):
            return any(self._of_outputs(layer, are_handed_on=False)[index : index + 1])
        if layer.kind == "TimeDistributed":
            inner = layer.inner["layer"]
            is_shown = isinstance(inner, Model) and not hides_inner_marks and any(self.as_built(inner))
            return not self.has_loops and (is_shown or self._by_layer(inner))
        if layer.kind == "ConvLSTM2D" and index > 0 and hides_inner_marks:
            return False
        if layer.cells and changes.STACKED_CELLS_HIDE_THE_PHASE in self.ways:
            return self._by_layer(layer.cells[-1])
        return layer.has_a_phase or self._marks_at_zero(layer) or any(map(self._by_layer, layer.children))

    def _marks_at_zero(self, layer: Layer) -> bool:
        return layer.kind == "GaussianNoise" or (_is_dropout(layer) and not self.origin.standalone)


def _is_dropout(layer: Layer) -> bool:
    return (layer.kind or "").startswith(("Dropout", "SpatialDropout"))
