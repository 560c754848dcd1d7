"""Weights and optimizer state in a checkpoint's graph of objects."""

import os
import re
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from legacy_opt.errors import MigrationError
from legacy_opt.files.config.layers import Family
from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.containers.contents import Container, Contents, MalformedError, left_behind
from legacy_opt.files.containers.protobuf import Message
from legacy_opt.files.containers.tensor_bundle import TABLE_MAGIC, Bundle
from legacy_opt.files.findings import Findings
from legacy_opt.files.origin import Origin
from legacy_opt.files.training.state import COUNTER, PRODUCT, OptimizerState, StoredSlot
from legacy_opt.files.weights import fitting, vocabularies
from legacy_opt.files.weights.address import Address
from legacy_opt.files.weights.array import Array
from legacy_opt.files.weights.owners import NodeTree, WeightOwner, owners_in_tree
from legacy_opt.files.weights.weight import Weight, mismatch

_GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"
_VALUE = "VARIABLE_VALUE"
_OTHER_NAMES = {"adapt_mean": "mean", "adapt_variance": "variance"}
# Second ways to the same variables, and state that H5 never held either.
_NOT_WEIGHTS = re.compile(
    r"(non_)?(trainable_)?variables|keras_api|layers|(layer_)?metrics|.*losses|states|_random_generator|layer-\d+"
    r"|optimizer|signatures"
)
_HARMLESS = ("metrics", "layer_metrics", "_metrics", "states", "_random_generator", "_rng", "save_counter")
"""Links to what a new run starts afresh anyway."""
_SCALAR_NAMES = {"iter": COUNTER, "global_step": COUNTER, "_learning_rate": "learning_rate", "_u_product": PRODUCT}
_DERIVED_SCALARS = ("_current_learning_rate", "_iterations")
_INNER_OPTIMIZERS = (
    "optimizer", "_optimizer", "inner_optimizer", "base_optimizer", "lh_base_optimizer", "awg_optimizer", "loss_scale",
)  # fmt: skip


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


def _read_objects(bundle: Bundle) -> list[_Object]:
    stored = bundle.array(_GRAPH_KEY)
    if stored.shape != () or stored.dtype != object:
        raise MalformedError("its graph of objects is not one string")
    objects = [_Object.parse(node) for node in Message("TrackableObjectGraph", stored.read().item()).messages("nodes")]
    links = [link for node in objects for link in (*node.children.values(), *(slot.slot for slot in node.slots))]
    if max(links, default=0) >= len(objects):
        raise MalformedError("its graph of objects refers to one that it does not have")
    return objects


class Checkpoint(NodeTree[int]):
    """Its nodes are the numbers of objects."""

    def __init__(self, prefix: Path) -> None:
        self.bundle = Bundle(prefix)
        if _GRAPH_KEY not in self.bundle:
            raise MigrationError(
                f"{prefix} was written by tf.train.Saver, which knows variables by name only, and not by Keras.",
                "Restore it in its old environment, and call `model.save('model.h5')`.",
            )
        self._objects = _read_objects(self.bundle)
        self._weights: dict[int, Weight] = {}
        self._model = 0
        self._taken: set[int] = set()
        self._prefix = prefix

    def _paths(self) -> dict[int, tuple[str, ...]]:
        """The shortest way to each object from the root."""
        paths: dict[int, tuple[str, ...]] = {0: ()}
        pending = deque([0])
        while pending:
            parent = pending.popleft()
            for name, child in self._objects[parent].children.items():
                if child not in paths:
                    paths[child] = (*paths[parent], name)
                    pending.append(child)
        return paths

    def find_model(self, model: Model) -> int:
        """The node of `model`. A `tf.train.Checkpoint` holds it below a name of the user's, perhaps beside others."""
        paths = self._paths()
        models = [node for node in paths if "layer_with_weights-0" in self._objects[node].children]
        if 0 in models:
            return 0
        tops = [node for node in models if not re.fullmatch(r"layer(_with_weights)?-\d+", paths[node][-1])]
        if len(tops) <= 1:
            return next(iter(tops), 0)
        matches = [node for node in tops if self._fits(model, node)]
        if len(matches) == 1:
            return matches[0]
        names = ", ".join(repr("/".join(paths[node])) for node in matches or tops)
        if not matches:
            raise mismatch(f"none of the checkpoint's models has these layers ({names})")
        raise MigrationError(
            f"{self._prefix} holds {len(matches)} models that fit this architecture: {names}. "
            "Nothing says which is meant.",
            "Restore it in its old environment, and save that model alone with `model.save('model.h5')`.",
        )

    def path_to(self, model: Model) -> tuple[str, ...]:
        """The names that lead from the root to `model`."""
        return self._paths()[self.find_model(model)]

    def _fits(self, model: Model, node: int) -> bool:
        try:
            fitting.check_shapes(model, list(self._weights_at(owners_in_tree(model, self, node)).values()))
        except MigrationError:
            return False
        return True

    def members(self, node: int, model: Model) -> dict[str, int | None]:
        links = self._objects[node].children
        numbered = {
            int(match[1]): child for key, child in links.items() if (match := re.fullmatch(r"layer-(\d{1,9})", key))
        }
        # A Sequential's input layer may be in the config, in the checkpoint, or in both.
        shift = max(numbered, default=0) + 1 - len(model.layers) if model.is_sequential else 0
        found = {layer.name: numbered.get(index + shift) for index, layer in enumerate(model.layers)}
        if {child for key, child in links.items() if key.startswith("layer_with_weights-")} - set(found.values()):
            raise mismatch(f"the checkpoint has more layers than {model.name!r}")
        return found

    def attribute(self, node: int | None, name: str) -> int | None:
        return None if node is None else self._objects[node].children.get(name)

    def item(self, node: int, index: int, layers: Sequence[Layer]) -> int | None:
        return self.attribute(node, str(index))

    def _array(self, node: int | None) -> Array | None:
        """The numbers of the variable at `node`, if it is one."""
        value = None if node is None else self._objects[node].values.get(_VALUE)
        if value is None:
            return None
        array = self.bundle.array(value.key, value.full_name and f"{value.full_name}:0")
        return None if array.dtype == object else array

    def bind(self, model: Model, written_by: Origin) -> list[Weight]:
        self._model = self.find_model(model)
        owners = owners_in_tree(model, self, self._model)
        for owner in owners:
            if owner.layer.family is Family.LOOKUP:
                self._restore_vocabulary(owner)
                self._taken |= self._below(owner.node)
        weights = self._weights_at(owners)
        for (_, node), weight in weights.items():
            self._weights.setdefault(node, weight)
        self._taken |= self._weights.keys()
        return list(weights.values())

    def _weights_at(self, owners: Sequence[WeightOwner[int]]) -> dict[tuple[Address, int], Weight]:
        """The weights of `owners`, by their address and node."""
        weights = {}
        for owner in owners:
            for steps, node in self._variables_of(owner).items():
                array = self._array(node)
                if node is None or array is None:
                    raise mismatch(f"the checkpoint has no {'/'.join(steps)} for layer {owner.name!r}")
                weight = owner.weight(steps, array)
                weights[weight.address, node] = weight
        return weights

    def _below(self, node: int | None) -> set[int]:
        """`node`, and every object that it leads to."""
        found, pending = set(), [] if node is None else [node]
        while pending:
            if (node := pending.pop()) not in found:
                found.add(node)
                pending += self._objects[node].children.values()
        return found

    def report_leftovers(self, findings: Findings) -> None:
        paths, places = self._paths(), []
        links = [(name, child) for node in self._objects for name, child in node.children.items()]
        known = self._taken.union(*(self._below(child) for name, child in set(links) if name in _HARMLESS))
        for node, path in paths.items():
            array = None if node in known else self._array(node)
            if array and len(path) == 1 and array.shape == () and array.dtype.kind in "iu":
                findings.note(
                    f"The checkpoint's counter {path[0]!r}, which is {int(array.read())}, is not carried over."
                )
            elif array:
                places.append(path[0])
            # Slots hang on their optimizer by links of their own.
            places += [path[0] for link in self._objects[node].slots if path and link.slot not in self._taken]
        if places:
            findings.gap(left_behind(places))

    def _variables_of(self, owner: WeightOwner[int]) -> dict[tuple[str, ...], int | None]:
        """The node of each weight, by the steps that lead to it from `owner`."""
        found: dict[tuple[str, ...], int | None] = {}
        if owner.roles is not None:
            for role in owner.roles:
                node = self.attribute(owner.node, role)
                found[role,] = self.attribute(owner.node, _OTHER_NAMES.get(role, role)) if node is None else node
            return found
        seen = {owner.node}
        pending: deque[tuple[tuple[str, ...], int]] = deque([] if owner.node is None else [((), owner.node)])
        while pending:
            steps, parent = pending.popleft()
            for name, child in self._objects[parent].children.items():
                if child not in seen and not _NOT_WEIGHTS.fullmatch(name):
                    seen.add(child)
                    pending.append(((*steps, name), child))
                    if _VALUE in self._objects[child].values:
                        found[*steps, name] = child
        return found

    def _restore_vocabulary(self, owner: WeightOwner[int]) -> None:
        inner = (self.attribute(owner.node, name) for name in ("_lookup_layer", "_index_lookup_layer"))
        for node in (owner.node, *inner):
            if node is not None:
                self.restore_words(owner.layer, node)
            if idf := self._array(self.attribute(node, "idf_weights")):
                owner.layer.settings["idf_weights"] = idf.read().tolist()

    def tables_of(self, node: int) -> list[int]:
        return [table for name in ("_table", "lookup_table") if (table := self.attribute(node, name)) is not None]

    def restore_words(self, layer: Layer, node: int) -> None:
        """Give a lookup layer the words that the object at `node` has, unless it has its words already."""
        for table in self.tables_of(node):
            if value := self._objects[table].values.get("table"):
                keys, values = (self.bundle.array(f"{value.key}-{part}") for part in ("keys", "values"))
                vocabularies.take_from_table(layer, keys, values)

    def _trains_only_others(self, optimizer: int) -> bool:
        """Its counter and its rate would then be those of another model."""
        trained = {link.weight for node in self._below(optimizer) for link in self._objects[node].slots}
        return bool(trained) and not trained & self._weights.keys()

    def optimizer_state(self) -> OptimizerState:
        state = OptimizerState()
        tops = (self.attribute(top, "optimizer") for top in (self._model, 0))
        pending = [node for node in tops if node is not None and not self._trains_only_others(node)][:1]
        for node in pending:  # It grows with the optimizers inside wrappers.
            links = self._objects[node].children
            pending += [links[name] for name in _INNER_OPTIMIZERS if name in links and links[name] not in pending]
            for name, child in links.items():
                if (array := self._array(child)) and array.shape == ():
                    self._taken.add(child)
                    if name not in _DERIVED_SCALARS:
                        state.scalars.setdefault(_SCALAR_NAMES.get(name, name), array)
            for link in self._objects[node].slots:
                if (array := self._array(link.slot)) and link.weight in self._weights:
                    state.slots.append(StoredSlot(self._weights[link.weight], link.name, array))
                    self._taken.add(link.slot)
            if "_iterations" in links and "_variables" in links:
                listed = self._objects[links["_variables"]].children
                in_order = [listed[key] for key in sorted(listed, key=lambda key: (len(key), key))]
                nodes = dict.fromkeys([links["_iterations"], *in_order])
                state.listed = [array for node in nodes if (array := self._array(node))]
                self._taken |= nodes.keys()
        return state


def is_prefix(path: Path) -> bool:
    return os.path.isfile(f"{path}.index")


def _only_checkpoint_in(folder: Path) -> Path | None:
    indexes = sorted(path for path in folder.iterdir() if path.suffix == ".index")
    if len(indexes) > 1:
        raise MigrationError(f"{folder} holds {len(indexes)} checkpoints.", "Name one file in it.")
    return indexes[0].with_suffix("") if indexes else None


def _locate(path: Path, head: bytes) -> Path | None:
    if path.is_dir():
        return _only_checkpoint_in(path)
    if head.startswith(b"model_checkpoint_path:"):
        return _only_checkpoint_in(path.parent)
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - len(TABLE_MAGIC), 0))
        is_index = file.read() == TABLE_MAGIC or path.suffix == ".index"
    return path.with_suffix("") if is_index or path.suffix.startswith(".data-0") else None


def _read(path: Path, stack: ExitStack) -> Contents:
    checkpoint = Checkpoint(path)
    return Contents(path, checkpoint.bundle.files, weights=checkpoint)


CHECKPOINT = Container("TF checkpoint", _locate, _read)
