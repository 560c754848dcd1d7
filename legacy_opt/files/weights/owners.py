"""Which weights an architecture must have, and where each one sits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from legacy_opt.files.config.layers import STATISTICS, Family
from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.weights.address import Address, NthWeight, Step
from legacy_opt.files.weights.array import Array
from legacy_opt.files.weights.weight import Weight

Node = TypeVar("Node")


class NodeTree(Generic[Node]):
    """How a container that keeps weights in a tree leads from a layer's node to those below. This one has none."""

    def members(self, node: Node, model: Model) -> dict[str, Node | None]:
        """The nodes of a model's layers, by name."""
        return {}

    def attribute(self, node: Node, name: str) -> Node | None:
        return None

    def item(self, node: Node, index: int, layers: Sequence[Layer]) -> Node | None:
        return None


@dataclass(frozen=True)
class WeightOwner(Generic[Node]):
    """A layer, or a part of one, that holds weights itself.

    Attributes:
        names: The names of the layers on the way to it.
        frozen_inside: Whether it is frozen apart from the flag of the outermost model's layer that holds it.
        node: Its place in the `NodeTree`.
        roles: The attribute names of its weights. None for a custom layer.
    """

    layer: Layer
    address: Address
    names: tuple[str, ...] = ()
    frozen: bool = False
    node: Node | None = None
    roles: tuple[str, ...] | None = ()
    frozen_inside: bool = False

    @property
    def name(self) -> str:
        return self.names[-1]

    def weight(self, steps: Step | Sequence[Step], *parts: Array) -> Weight:
        """The weight that `steps` lead to from here. In a built-in layer, that is one step: its role."""
        steps = [steps] if isinstance(steps, str | NthWeight) else steps
        learnable = None if self.roles is None else steps[-1] not in STATISTICS
        penalized = bool(self.layer.settings.get(f"{str(steps[-1]).removesuffix('_kernel')}_regularizer"))
        address = self.address.child(*steps)
        return Weight(address, self.name, list(parts), learnable, self.frozen, penalized=penalized, owner=self.address)


def owners(model: Model) -> list[WeightOwner[None]]:
    """The owners in the order of the layers. Lookup layers are among them, for their vocabularies."""
    return owners_in_tree(model, NodeTree[None](), None)


def owners_in_tree(model: Model, tree: NodeTree[Node], root: Node) -> list[WeightOwner[Node]]:
    return list(_walk(WeightOwner(model, Address(), node=root), tree))


def _below(at: WeightOwner[Node], layer: Layer, step: str, node: Node | None) -> WeightOwner[Node]:
    is_named = isinstance(at.layer, Model) or (layer is not at.layer and "name" in layer.settings)
    names = (*at.names, layer.name) if is_named else at.names
    frozen = at.frozen or layer.is_flagged_frozen
    inside = at.frozen_inside or (bool(at.names) and layer.is_flagged_frozen)
    return WeightOwner(layer, at.address.child(step), names, frozen, node, frozen_inside=inside)


def _attribute(at: WeightOwner[Node], layer: Layer, name: str, tree: NodeTree[Node]) -> WeightOwner[Node]:
    return _below(at, layer, name, None if at.node is None else tree.attribute(at.node, name))


def _walk(at: WeightOwner[Node], tree: NodeTree[Node]) -> Iterator[WeightOwner[Node]]:
    layer = at.layer
    if isinstance(layer, Model):
        nodes = {member.name: at.node for member in layer.layers if member.is_whole_model}
        if not nodes and at.node is not None:
            nodes = tree.members(at.node, layer)
        for member in layer.layers:
            yield from _walk(_below(at, member, member.name, nodes.get(member.name)), tree)
        return
    if layer.record is None:
        yield replace(at, roles=None)
        return
    roles = tuple(layer.record.weights(layer.settings, None))
    for name in layer.record.sublayers:
        part = _attribute(at, layer, name, tree)
        # Before cells existed, the layer held their weights.
        yield replace(part, roles=roles, node=at.node if part.node is None and name == "cell" else part.node)
    if not layer.record.sublayers and (roles or layer.family is Family.LOOKUP):
        yield replace(at, roles=roles)
    holder = at
    if "cell" in layer.record.sublayers and (node := _attribute(at, layer, "cell", tree).node) is not None:
        holder = replace(at, node=node)  # It has the activation.
    for name, inner in inner_attributes(layer).items():
        yield from _walk(_attribute(holder, inner, name, tree), tree)
    cells = _attribute(at, layer, "cells", tree)
    for index, cell in enumerate(layer.cells):
        node = None if cells.node is None else tree.item(cells.node, index, layer.cells)
        yield from _walk(replace(_below(cells, cell, str(index), node), names=cells.names), tree)


def inner_attributes(layer: Layer) -> dict[str, Layer]:
    """The inner layers by the attribute that holds each. A Bidirectional makes two of one config."""
    if layer.kind != "Bidirectional":
        return layer.inner
    forward = layer.inner["layer"]
    return {"forward_layer": forward, "backward_layer": layer.inner.get("backward_layer", forward)}
