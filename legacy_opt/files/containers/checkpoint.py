"""Weights and optimizer state in a checkpoint's graph of objects."""

import functools
import re
from collections import deque
from collections.abc import Iterable, Mapping, Sequence

from legacy_opt.errors import MigrationError
from legacy_opt.files.config.layers import Family
from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.containers import selection
from legacy_opt.files.containers.contents import holder_of, left_behind
from legacy_opt.files.containers.object_graph import HARMLESS, VALUE, ObjectGraph
from legacy_opt.files.containers.selection import OpenChoiceError, Selection
from legacy_opt.files.containers.tensor_bundle import Bundle
from legacy_opt.files.findings import Findings, Option, Problem
from legacy_opt.files.origin import Origin
from legacy_opt.files.training.state import COUNTER, PRODUCT, OptimizerState, StoredSlot
from legacy_opt.files.weights import fitting, vocabularies
from legacy_opt.files.weights.address import Address
from legacy_opt.files.weights.array import Array
from legacy_opt.files.weights.owners import NodeTree, WeightOwner, owners_in_tree
from legacy_opt.files.weights.weight import Weight, mismatch

_OTHER_NAMES = {
    "adapt_mean": "mean", "adapt_variance": "variance", "vector_u": "u", "initialized": "_initialized",
    "first_kernel": "_naked_clone_layer/kernel", "first_bias": "_naked_clone_layer/bias",
}  # fmt: skip
# Second ways to the same variables, and state that H5 never held either.
_NOT_WEIGHTS = re.compile(
    r"(non_)?(trainable_)?variables|keras_api|layers|(layer_)?metrics|.*losses|states|_random_generator|layer-\d+"
    r"|optimizer|signatures"
)
SCALAR_NAMES = {"iter": COUNTER, "global_step": COUNTER, "_learning_rate": "learning_rate", "_u_product": PRODUCT}
_DERIVED_SCALARS = ("_current_learning_rate", "_iterations")


def scalars_of(graph: ObjectGraph, optimizer: int) -> dict[str, Array]:
    """Its counter and its settings. Those of a wrapper win over those of the optimizer in it."""
    found: dict[str, Array] = {}
    for node in graph.chain(optimizer):
        for name, child in graph.children(node).items():
            if name not in _DERIVED_SCALARS and (array := graph.array(child)) and array.shape == ():
                found.setdefault(SCALAR_NAMES.get(name, name), array)
    return found


class Checkpoint(NodeTree[int]):
    """Its nodes are the numbers of objects."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle, self.graph = bundle, ObjectGraph(bundle)
        self._weights: dict[int, Weight] = {}
        self._selected: Selection | None = None
        self._model = 0
        self._optimizer: int | None = None
        self._further: list[int] = []
        self._taken: set[int] = set()

    @property
    def bound(self) -> Mapping[int, Weight]:
        """The weights that `bind` found, by their nodes."""
        return self._weights

    def select(self, text: str) -> None:
        self._selected = selection.parse(self.graph, text)

    def find_model(self, model: Model) -> int:
        """The node of `model`. A `tf.train.Checkpoint` holds it below a name of the user's, perhaps beside others."""
        if self._selected:
            return self._selected.model
        if whole := next((layer for layer in model.layers if layer.is_whole_model), None):
            return self._find_subclass(whole)
        tops = self.graph.networks
        if 0 in tops or len(tops) <= 1:
            return next(iter(tops), 0)
        if not (matches := [node for node in tops if self._fits(model, node)]):
            names = ", ".join(repr(self.graph.name(node)) for node in tops)
            raise mismatch(f"none of the checkpoint's models has these layers ({names})")
        return selection.only_model(self.graph, matches, lambda node: self._has_names_of(model, node))

    def _find_subclass(self, whole: Layer) -> int:
        matches = [node for node in self.graph.paths if whole.attributes <= self.graph.children(node).keys()]
        if not matches:
            raise mismatch(f"no object in the checkpoint has the attributes {sorted(whole.attributes)}")
        return 0 if 0 in matches else selection.only_model(self.graph, matches, lambda node: False)

    def path_to(self, model: Model) -> tuple[str, ...]:
        """The names that lead from the root to `model`."""
        return self.graph.paths[self.find_model(model)]

    def _fits(self, model: Model, node: int) -> bool:
        try:
            fitting.check_shapes(model, list(self._weights_at(owners_in_tree(model, self, node)).values()))
        except MigrationError:
            return False
        return True

    def _has_names_of(self, model: Model, node: int) -> bool:
        """Names that Keras made up prove nothing: they depend on what else the process had built."""
        chosen = {layer.name for layer in model.walk() if not layer.has_automatic_name}
        weights = self._weights_at(owners_in_tree(model, self, node)).values()
        named = [weight for weight in weights if weight.layer in chosen]
        return bool(named) and all(f"/{weight.layer}/" in f"/{weight.parts[0].name}" for weight in named)

    def members(self, node: int, model: Model) -> dict[str, int | None]:
        links = self.graph.children(node)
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
        return None if node is None else self.graph.children(node).get(name)

    def item(self, node: int, index: int, layers: Sequence[Layer]) -> int | None:
        return self.attribute(node, str(index))

    def bind(self, model: Model, written_by: Origin) -> list[Weight]:
        self._model = self.find_model(model)
        owners = owners_in_tree(model, self, self._model)
        for owner in owners:
            if owner.layer.family is Family.LOOKUP:
                self._restore_vocabulary(owner)
                self._taken |= self.graph.below(owner.node)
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
                array = self.graph.array(node)
                if node is None or array is None:
                    raise mismatch(f"the checkpoint has no {'/'.join(steps)} for layer {owner.name!r}")
                weight = owner.weight(steps, array)
                weights[weight.address, node] = weight
        return weights

    def report_leftovers(self, findings: Findings) -> None:
        graph, own, others = self.graph, list[str](), list[str]()
        links = [(name, child) for node in graph.objects for name, child in node.children.items()]
        known = self._taken.union(*(graph.below(child) for name, child in set(links) if name in HARMLESS))
        of_others = self._of_other_models()
        for node, path in graph.paths.items():
            # Slots hang on their optimizer by links of their own.
            left = [link.slot for link in graph.objects[node].slots if path and link.slot not in self._taken]
            if node not in known and (count := graph.counter(node)) is not None:
                findings.note(f"The checkpoint's counter {path[0]!r}, which is {count}, is not carried over.")
            elif node not in known and graph.array(node):
                left.append(node)
            (others if node in of_others else own).extend(holder_of(path) for _ in left)
        if own:
            findings.gap(left_behind(own))
        if others and self._selected:
            findings.note(left_behind(others).cause)
        elif others:
            option = selection.as_option(graph, self._model, self._optimizer)
            findings.gap(Problem(left_behind(others).cause, f"If that is meant, say so: {option}", (Option.SELECT,)))

    def _of_other_models(self) -> set[int]:
        """What belongs neither to the model nor to its optimizer."""
        graph = self.graph
        ours = graph.variables_of(self._model) | graph.below(self._optimizer, without=("_trainable_variables",))
        return graph.paths.keys() - ours

    def _variables_of(self, owner: WeightOwner[int]) -> dict[tuple[str, ...], int | None]:
        """The node of each weight, by the steps that lead to it from `owner`."""
        found: dict[tuple[str, ...], int | None] = {}
        if owner.roles is not None:
            for role in owner.roles:
                node = self.attribute(owner.node, role)
                other = functools.reduce(self.attribute, _OTHER_NAMES.get(role, role).split("/"), owner.node)
                found[role,] = other if node is None else node
            return found
        seen = {owner.node, *self.graph.optimizers}
        pending: deque[tuple[tuple[str, ...], int]] = deque([] if owner.node is None else [((), owner.node)])
        while pending:
            steps, parent = pending.popleft()
            for name, child in self.graph.children(parent).items():
                if child not in seen and not _NOT_WEIGHTS.fullmatch(name):
                    seen.add(child)
                    pending.append(((*steps, name), child))
                    if VALUE in self.graph.objects[child].values:
                        found[*steps, name] = child
        return found

    def _restore_vocabulary(self, owner: WeightOwner[int]) -> None:
        inner = (self.attribute(owner.node, name) for name in ("_lookup_layer", "_index_lookup_layer"))
        for node in (owner.node, *inner):
            if node is not None:
                self.restore_words(owner.layer, node)
            for name in ("idf_weights", "tf_idf_weights"):
                if idf := self.graph.array(self.attribute(node, name)):
                    owner.layer.settings["idf_weights"] = idf.read().tolist()

    def tables_of(self, node: int) -> list[int]:
        return [table for name in ("_table", "lookup_table") if (table := self.attribute(node, name)) is not None]

    def restore_words(self, layer: Layer, node: int) -> None:
        """Give a lookup layer the words that the object at `node` has."""
        for table in self.tables_of(node):
            if value := self.graph.objects[table].values.get("table"):
                keys, values = (self.bundle.array(f"{value.key}-{part}") for part in ("keys", "values"))
                vocabularies.take_from_table(layer, keys, values)

    def states_of(self, attributes: Iterable[str]) -> dict[str, OptimizerState]:
        """Those of the optimizers that the model keeps under these names. Call this before `optimizer_state`."""
        links, states = self.graph.children(self._model), {}
        for name in attributes:
            if (node := links.get(name)) in self.graph.optimizers:
                self._further.append(node)
                states[name] = self._state_at(node)
                states[name].trained = [self._weights[at] for at in self.graph.trained_by(node) if at in self._weights]
        return states

    def optimizer_state(self) -> OptimizerState:
        selected = self._selected or Selection(self._model)
        try:
            self._optimizer = selection.only_optimizer(self.graph, selected, self._weights, without=self._further)
        except OpenChoiceError as error:
            return OptimizerState(open_choice=error)
        return OptimizerState() if self._optimizer is None else self._state_at(self._optimizer)

    def _state_at(self, optimizer: int) -> OptimizerState:
        graph, state = self.graph, OptimizerState(scalars=scalars_of(self.graph, optimizer))
        state.is_beside_the_model = optimizer != self.attribute(self._model, "optimizer")
        for node in graph.chain(optimizer):
            links = graph.children(node).values()
            self._taken.update(child for child in links if (array := graph.array(child)) and array.shape == ())
            for link in graph.objects[node].slots:
                if (array := graph.array(link.slot)) and link.weight in self._weights:
                    state.slots.append(StoredSlot(self._weights[link.weight], link.name, array))
                    self._taken.add(link.slot)
            if listed := graph.listed_by(node):
                state.listed = [array for variable in listed if (array := graph.array(variable))]
                self._taken.update(listed, graph.placeholders_of(node))
        return state
