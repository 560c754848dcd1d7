"""Weights and optimizer state in a checkpoint's graph of objects."""

import re
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from legacy_opt.errors import MigrationError
from legacy_opt.files.config import catalog
from legacy_opt.files.config.tree import Config, children, name_of
from legacy_opt.files.containers.protobuf import Message
from legacy_opt.files.containers.saved_model import Metadata
from legacy_opt.files.containers.tensor_bundle import Bundle
from legacy_opt.files.source import Array, OptimizerState, Weight
from legacy_opt.files.weights import vocabularies as vocabulary
from legacy_opt.files.weights.owners import Holder, Store, holders, mismatch

_GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"
_OTHER_NAMES = {"adapt_mean": "mean", "adapt_variance": "variance"}
# Second ways to the same variables, and state that H5 never held either.
_NOT_WEIGHTS = re.compile(
    r"(non_)?(trainable_)?variables|keras_api|layers|(layer_)?metrics|.*losses|states|_random_generator|layer-\d+|optimizer|signatures"
)
_SCALAR_NAMES = {
    "iter": "iterations",
    "global_step": "iterations",
    "_learning_rate": "learning_rate",
    "_u_product": "momentum_cache",
}
_DERIVED_SCALARS = ("_current_learning_rate", "_iterations")
_INNER_OPTIMIZERS = (
    "optimizer",
    "_optimizer",
    "inner_optimizer",
    "base_optimizer",
    "lh_base_optimizer",
    "awg_optimizer",
    "loss_scale",
)


@dataclass
class _Object:
    children: dict[str, int]
    values: dict[str, Message]
    slots: list[Message]


class Checkpoint(Store):
    """Nodes are the numbers of objects. `metadata` is a SavedModel's, by the same numbers."""

    def __init__(self, prefix: Path, metadata: Metadata | None = None) -> None:
        self.bundle = Bundle(prefix)
        if _GRAPH_KEY not in self.bundle:
            raise MigrationError(
                f"{prefix} was written by tf.train.Saver, which knows variables by name only, and not by Keras.",
                "Restore it in its old environment, and call `model.save('model.h5')`.",
            )
        self._metadata = metadata
        self._objects = [
            _Object(
                {child.text(2): child.integer(1) for child in node.messages(1)},
                {value.text(1): value for value in node.messages(2)},
                node.messages(3),
            )
            for node in Message(self.bundle.array(_GRAPH_KEY).read().item()).messages(1)
        ]
        # tf.train.Checkpoint(model=..., optimizer=...) has the model one level down.
        tops = [0, *self._objects[0].children.values()]
        self._root = next(
            (top for top in tops if "layer_with_weights-0" in self._objects[top].children and not metadata), 0
        )
        self._weights: dict[int, Weight] = {}

    def members(self, node: Any, model: Config) -> dict[str, Any]:
        links = {} if node is None else self._objects[node].children
        numbered = {int(key[6:]): child for key, child in links.items() if re.fullmatch(r"layer-\d+", key)}
        layers = children(model)
        # A Sequential's input layer may be in the config, in the checkpoint, or in both.
        shift = max(numbered, default=0) + 1 - len(layers) if model["class_name"] == "Sequential" else 0
        found = {name_of(layer): numbered.get(index + shift) for index, layer in enumerate(layers)}
        if {child for key, child in links.items() if key.startswith("layer_with_weights-")} - set(found.values()):
            raise mismatch(f"the checkpoint has more layers than {name_of(model)!r}")
        return found

    def attribute(self, node: Any, name: str) -> Any:
        return None if node is None else self._objects[node].children.get(name)

    def item(self, node: Any, index: int, layers: list[Config]) -> Any:
        return self.attribute(node, str(index))

    def _array(self, node: int | None) -> Array | None:
        value = None if node is None else self._objects[node].values.get("VARIABLE_VALUE")
        return self.bundle.array(value.text(3), value.text(2) and f"{value.text(2)}:0") if value else None

    def bind(self, model: Config) -> list[Weight]:
        weights = []
        for holder in holders(model, self, self._root):
            if holder.layer["class_name"] in catalog.LOOKUPS:
                self._restore_vocabulary(holder)
            for role, node in self._variables_of(holder).items():
                array = self._array(node)
                if array is None:
                    raise mismatch(f"the checkpoint has no {role} for layer {holder.name!r}")
                weights.append(holder.weight(role, array))
                self._weights.setdefault(node, weights[-1])
        return weights

    def _variables_of(self, holder: Holder) -> dict[str, Any]:
        if holder.roles is not None:
            names = {role: (role, _OTHER_NAMES.get(role, role)) for role in holder.roles}
            nodes = {role: [self.attribute(holder.node, name) for name in both] for role, both in names.items()}
            return {role: first if first is not None else second for role, (first, second) in nodes.items()}
        found, seen = {}, {holder.node}
        pending = deque([((), holder.node)] if holder.node is not None else [])
        while pending:
            path, node = pending.popleft()
            for name, child in self._objects[node].children.items():
                if child not in seen and not _NOT_WEIGHTS.fullmatch(name):
                    seen.add(child)
                    pending.append(((*path, name), child))  # type: ignore[arg-type]
                    if "VARIABLE_VALUE" in self._objects[child].values:
                        found["/".join((*path, name))] = child
        return found

    def _restore_vocabulary(self, holder: Holder) -> None:
        inner = (self.attribute(holder.node, name) for name in ("_lookup_layer", "_index_lookup_layer"))
        nodes = [node for node in (holder.node, *inner) if node is not None]
        for node in nodes:
            vocabulary.take_from_metadata(holder.layer, self._metadata and self._metadata.by_node.get(node))
            for name in ("_table", "lookup_table"):
                table = self.attribute(node, name)
                if table is not None and "table" in self._objects[table].values:
                    key = self._objects[table].values["table"].text(3)
                    vocabulary.take_from_table(
                        holder.layer, *(self.bundle.array(f"{key}-{part}") for part in ("keys", "values"))
                    )
                elif table is not None and self._metadata and (contents := self._metadata.tables.contents(table)):
                    vocabulary.take_from_table(holder.layer, *contents)
            if idf := self._array(self.attribute(node, "idf_weights")):
                holder.layer["config"]["idf_weights"] = idf.read().tolist()

    def optimizer_state(self) -> OptimizerState:
        """Call after `bind`."""
        state = OptimizerState()
        pending = [node for top in (self._root, 0) if (node := self.attribute(top, "optimizer")) is not None][:1]
        for node in pending:  # Grows with the optimizers inside wrappers.
            links = self._objects[node].children
            pending += [links[name] for name in _INNER_OPTIMIZERS if name in links and links[name] not in pending]
            for name, child in links.items():
                if name not in _DERIVED_SCALARS and (array := self._array(child)) and array.shape == ():
                    state.scalars.setdefault(_SCALAR_NAMES.get(name, name), array)
            for slot in self._objects[node].slots:
                if (array := self._array(slot.integer(3))) and slot.integer(1) in self._weights:
                    state.slots.append((self._weights[slot.integer(1)], slot.text(2), array))
            if "_iterations" in links and "_variables" in links:
                listed = self._objects[links["_variables"]].children
                nodes = dict.fromkeys([links["_iterations"], *(listed[key] for key in sorted(listed, key=int))])
                state.listed = [array for node in nodes if (array := self._array(node))]
        return state
