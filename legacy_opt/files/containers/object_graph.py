"""A checkpoint's graph of objects, and which of them are models, optimizers and counters."""

import functools
import re
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from legacy_opt.files.containers.contents import MalformedError
from legacy_opt.files.containers.protobuf import Message
from legacy_opt.files.containers.tensor_bundle import Bundle
from legacy_opt.files.weights.array import Array

GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"
VALUE = "VARIABLE_VALUE"
INNER_OPTIMIZERS = (
    "optimizer", "_optimizer", "inner_optimizer", "base_optimizer", "lh_base_optimizer", "awg_optimizer", "loss_scale",
)  # fmt: skip
HARMLESS = ("metrics", "layer_metrics", "_metrics", "states", "_random_generator", "_rng", "save_counter")
"""Links to what a new run starts afresh anyway."""
_OF_AN_OPTIMIZER = {"iter", "_iterations", "beta1_power", *INNER_OPTIMIZERS} - {"optimizer"}
_IN_A_MODEL = re.compile(r"layer(_with_weights)?-\d+")


class _Value(NamedTuple):
    """`key` is the array's in the bundle, and `full_name` the variable's."""

    key: str
    full_name: str


class _SlotLink(NamedTuple):
    weight: int
    name: str
    slot: int


@dataclass
class _Object:
    children: dict[str, int]
    values: dict[str, _Value]
    slots: list[_SlotLink]

    @classmethod
    def parse(cls, node: Message) -> "_Object":
        return cls(
            {child.text("local_name"): child.integer("node_id") for child in node.messages("children")},
            {
                value.text("name"): _Value(value.text("checkpoint_key"), value.text("full_name"))
                for value in node.messages("attributes")
            },
            [
                _SlotLink(
                    slot.integer("original_variable_node_id"),
                    slot.text("slot_name"),
                    slot.integer("slot_variable_node_id"),
                )
                for slot in node.messages("slot_variables")
            ],
        )


class ObjectGraph:
    """Its nodes are the numbers of objects. The root is 0."""

    def __init__(self, bundle: Bundle) -> None:
        stored = bundle.array(GRAPH_KEY)
        if stored.shape != () or stored.dtype != object:
            raise MalformedError("its graph of objects is not one string")
        nodes = Message("TrackableObjectGraph", stored.read().item()).messages("nodes")
        self._bundle, self.objects = bundle, [_Object.parse(node) for node in nodes]
        links = [child for node in self.objects for child in node.children.values()]
        links += [end for node in self.objects for slot in node.slots for end in (slot.slot, slot.weight)]
        if max(links, default=0) >= len(self.objects):
            raise MalformedError("its graph of objects refers to one that it does not have")

    def children(self, node: int) -> dict[str, int]:
        return self.objects[node].children

    @functools.cached_property
    def paths(self) -> dict[int, tuple[str, ...]]:
        """The shortest way to each object from the root."""
        paths: dict[int, tuple[str, ...]] = {0: ()}
        pending = deque([0])
        while pending:
            parent = pending.popleft()
            for name, child in self.children(parent).items():
                if child not in paths:
                    paths[child] = (*paths[parent], name)
                    pending.append(child)
        return paths

    def name(self, node: int) -> str:
        """What `--select` calls it."""
        return "/".join(self.paths[node]) or "."

    def find(self, name: str) -> int | None:
        node: int | None = 0
        for step in name.split("/"):
            if node is not None and step not in ("", "."):
                node = self.children(node).get(step)
        return node

    def below(self, node: int | None, *, without: tuple[str, ...] = ()) -> set[int]:
        """`node`, and every object that it leads to, by other links than those in `without`."""
        found, pending = set(), [] if node is None else [node]
        while pending:
            if (node := pending.pop()) not in found:
                found.add(node)
                pending += [child for name, child in self.children(node).items() if name not in without]
        return found

    def array(self, node: int | None) -> Array | None:
        """The numbers of the variable at `node`, if it is one."""
        value = None if node is None else self.objects[node].values.get(VALUE)
        if value is None:
            return None
        array = self._bundle.array(value.key, value.full_name and f"{value.full_name}:0")
        return None if array.dtype == object else array

    def is_network(self, node: int) -> bool:
        """Whether it is a Sequential or a functional model."""
        return "layer_with_weights-0" in self.children(node)

    @functools.cached_property
    def networks(self) -> list[int]:
        """Those that are not a layer of another."""
        found = [node for node in self.paths if self.is_network(node)]
        return [node for node in found if not (node and _IN_A_MODEL.fullmatch(self.paths[node][-1]))]

    @functools.cached_property
    def optimizers(self) -> list[int]:
        """Those that no other one wraps."""
        of_models = {self.children(node).get("optimizer") for node in self.paths}
        found = [
            node
            for node in self.paths
            if node and (node in of_models or self.objects[node].slots or self.children(node).keys() & _OF_AN_OPTIMIZER)
        ]
        inner = {self.children(node).get(name) for node in found for name in INNER_OPTIMIZERS}
        return [node for node in found if node not in inner]

    def chain(self, optimizer: int) -> list[int]:
        """`optimizer`, and then those that it wraps."""
        found = [optimizer]
        for node in found:
            links = self.children(node)
            found += [links[name] for name in INNER_OPTIMIZERS if name in links and links[name] not in found]
        return found

    def listed_by(self, optimizer: int) -> list[int]:
        """The variables of an optimizer of Keras 2.11, in its order. The first is its counter."""
        links = self.children(optimizer)
        if not {"_iterations", "_variables"} <= links.keys():
            return []
        listed = self.children(links["_variables"])
        in_order = [listed[key] for key in sorted(listed, key=lambda key: (len(key), key))]
        return list(dict.fromkeys([links["_iterations"], *in_order]))

    def placeholders_of(self, optimizer: int) -> list[int]:
        """The scalars that stand for a vector in Adafactor's sums over rows and columns, and that no step reads."""
        sums = set().union(*(self.below(self.children(optimizer).get(name)) for name in ("_r", "_c")))
        return [node for node in sums if (array := self.array(node)) and array.shape == ()]

    def trained_by(self, optimizer: int) -> list[int]:
        """The variables that it has slots for, in its order. From Keras 2.11, only the slots' names may tell."""
        found: list[int] = []
        for part in self.chain(optimizer):
            found += [link.weight for link in self.objects[part].slots]
            if (listed := self.children(part).get("_trainable_variables")) is not None:
                found += self.children(listed).values()
                continue
            for scopes in (self._full_name(slot).split("/") for slot in self.listed_by(part)[1:]):
                tails = ("/".join(scopes[start:]) for start in range(1, len(scopes)))
                found += next((sorted(self._by_name[tail]) for tail in tails if tail in self._by_name), [])
        return list(dict.fromkeys(found))

    def slot_names(self) -> list[str]:
        """The names that the variables in the optimizers' slots had."""
        return [self._full_name(link.slot) for node in self.objects for link in node.slots]

    def _full_name(self, node: int) -> str:
        value = self.objects[node].values.get(VALUE)
        return value.full_name if value else ""

    @functools.cached_property
    def _by_name(self) -> dict[str, set[int]]:
        found: dict[str, set[int]] = {}
        for node in self.below(0, without=("_variables", *HARMLESS)) - self._of_optimizers:
            if name := self._full_name(node):
                found.setdefault(name, set()).add(node)
        return found

    @functools.cached_property
    def _of_optimizers(self) -> set[int]:
        return set().union(*(self.below(node, without=("_trainable_variables",)) for node in self.optimizers))

    def variables_of(self, model: int) -> set[int]:
        found = self.below(model, without=("optimizer", *HARMLESS)) - self._of_optimizers
        return {node for node in found if VALUE in self.objects[node].values}

    def counter(self, node: int) -> int | None:
        """The value of a whole number that the root holds itself."""
        array = self.array(node) if len(self.paths[node]) == 1 else None
        return int(array.read()) if array and array.shape == () and array.dtype.kind in "iu" else None

    @functools.cached_property
    def models(self) -> list[int]:
        """The networks, and what else the root holds that has variables below it: subclassed models and layers."""
        if self.is_network(0):
            return [0]
        others = [
            child
            for name, child in self.children(0).items()
            if name not in HARMLESS and not name.endswith("variables") and self.variables_of(child) - {child}
        ]
        return list(dict.fromkeys([*others, *self.networks]))

    def describe(self) -> list[str]:
        """One line for each model, optimizer and counter."""
        variables = {model: self.variables_of(model) for model in self.models}
        lines = []
        for model, own in variables.items():
            sizes = [array.size for node in own if (array := self.array(node))]
            kind = "model" if self.is_network(model) else "model or layer"
            lines.append(f"{self.name(model)}: {kind}, {sum(sizes):,} parameters in {len(sizes)} arrays")
        for optimizer in self.optimizers:
            trained = self.trained_by(optimizer)
            names = ", ".join(self.name(model) for model, own in variables.items() if own.intersection(trained))
            lines.append(f"{self.name(optimizer)}: optimizer{f' of {names}' if names else ''}")
        for name, child in self.children(0).items():
            if name not in HARMLESS and (value := self.counter(child)) is not None:
                lines.append(f"{name}: counter, at {value}")
        return lines
