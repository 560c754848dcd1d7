"""Layers that hand a tensor on unchanged. Behind those, a cross-entropy could still find its softmax or sigmoid."""

from collections.abc import Collection
from enum import Enum, auto
from typing import NamedTuple

from legacy_opt.files import changes
from legacy_opt.files.config import functions, graph, outputs
from legacy_opt.files.config.layers import Family
from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.expressions import history
from legacy_opt.files.expressions.nodes import Node
from legacy_opt.files.origin import Origin
from legacy_opt.files.supplied import Supplied


class Way(Enum):
    """What a layer gives in evaluation."""

    ITSELF = auto()
    ITSELF_UNLESS_TRAINING = auto()
    COPY = auto()


class Place(NamedTuple):
    """A tensor, and the model in which it is made."""

    model: Model
    ref: graph.Ref


class Trail(NamedTuple):
    """Where a tensor was made, and the way in which each layer handed it on from there."""

    place: Place
    passed: dict[Layer, Way]

    @property
    def ways(self) -> set[Way]:
        return set(self.passed.values())

    @property
    def activation(self) -> str | None:
        return outputs.final_activation(*self.place)

    def has_logits(self, supplied: Supplied) -> bool:
        """Whether a softmax or a sigmoid made it."""
        return self.activation in ("softmax", "sigmoid") or bool(outputs.last_operation(*self.place, supplied))


_WAYS = {
    "Layer": Way.ITSELF,
    **dict.fromkeys(("AlphaDropout", "GaussianDropout", "GaussianNoise"), Way.ITSELF_UNLESS_TRAINING),
    **dict.fromkeys(("Dropout", "SpatialDropout1D", "SpatialDropout2D", "SpatialDropout3D", "Identity"), Way.COPY),
}
_OF_ONE_TENSOR = {**dict.fromkeys(("Add", "Maximum", "Minimum", "Multiply"), Way.ITSELF), "Concatenate": Way.COPY}


def seen_through(origin: Origin) -> set[Way]:
    """The ways that did not hide a softmax or sigmoid from a cross-entropy, in evaluation."""
    if not origin.has(changes.EAGER_EXECUTION):  # In a graph, Keras put a copy in place of a layer's very input.
        return set()
    return set(Way) if origin.has(changes.CROSSENTROPY_LOOKS_THROUGH_COPIES) else set(Way) - {Way.COPY}


def follow(model: Model, ref: graph.Ref, supplied: Supplied, past: Collection[Way] = tuple(Way)) -> Trail:
    """Follow `ref` back, also through nested models, for as long as it was handed on in one of these ways."""
    calls, passed = {call.key: call for call in graph.graph_of(model).calls}, dict[Layer, Way]()
    while (call := calls.get(ref.key)) and call.refs:
        if isinstance(call.layer, Model):
            inside = follow(call.layer, outputs.inner_output(call.layer, ref), supplied, past)
            given = dict(zip(graph.refs_in(graph.graph_of(call.layer).inputs), call.refs, strict=False))
            if inside.place.model is not call.layer or inside.place.ref not in given:
                return Trail(inside.place, passed | inside.passed)
            ref, passed = given[inside.place.ref], passed | (inside.passed or {call.layer: Way.ITSELF})
        elif (step := _step_back(call, ref.index, supplied)) and step[1] in past:
            if step[0].key in calls and _casts(call.layer, calls[step[0].key].layer):
                break
            ref, passed = step[0], passed | {call.layer: step[1]}
        else:
            break
    return Trail(Place(model, ref), passed)


def may_hide_activation(model: Model, ref: graph.Ref) -> bool:
    """Whether the last layer is code, or can hand on its input, so that a softmax may be behind it."""
    layer = outputs.last_layer(model, ref)
    if layer is None or layer.record is None or layer.family is Family.OPERATION:
        return True
    return layer.returns_its_input or layer.kind in ("Lambda", *_WAYS)


def _casts(layer: Layer, before: Layer) -> bool:
    """Whether `layer` computes in another precision, as the last one of a mixed-precision model often does."""
    both = layer, before
    have_their_own = all(each.family is not Family.OPERATION and "dtype" in each.settings for each in both)
    return have_their_own and functions.dtype_of(layer) != functions.dtype_of(before)


def _step_back(call: graph.Call, index: int, supplied: Supplied) -> tuple[graph.Ref, Way] | None:
    """The tensor that the call hands on as its output `index`."""
    layer = call.layer
    ways = _WAYS | _OF_ONE_TENSOR if call.inputs == call.refs[:1] else _WAYS
    if way := Way.ITSELF if layer.returns_its_input else ways.get(layer.kind or ""):
        return call.refs[min(index, len(call.refs) - 1)], way
    places, way = returned_by(layer, functions.result_of(call, supplied))
    if index >= len(places):
        return None
    match places[index], call.inputs:
        case None, graph.Ref() as given:
            return given, way
        case None, _ if layer.family is Family.OPERATION and len(call.refs) == 1:
            return call.refs[0], way
        case int(place), list(several) if -len(several) <= place < len(several):
            return (several[place], way) if isinstance(several[place], graph.Ref) else None
    return None


def returned_by(layer: Layer, result: object) -> tuple[list[int | None], Way]:
    """The inputs that the expression of a Lambda or an op layer hands on, as `history.inputs_returned` gives them."""
    match result:
        case Node("tf.identity" | "K.identity", [tensor, *_]):
            return history.inputs_returned(tensor, functions.dtype_of(layer)), Way.COPY
    return history.inputs_returned(result, functions.dtype_of(layer)), Way.ITSELF
