"""Which weights an architecture must have, and where each one sits."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from legacy_opt.errors import MigrationError
from legacy_opt.files.config import catalog
from legacy_opt.files.config.tree import SUBCLASS, Config, children, is_model, name_of
from legacy_opt.files.source import Array, Weight

STATISTICS = frozenset({
    "moving_mean", "moving_variance", "moving_stddev", "renorm_mean", "renorm_stddev", "adapt_mean",
    "adapt_variance", "count", "vector_u",
})  # fmt: skip
"""Weights that no gradient changes."""


def _with_bias(*roles: str) -> Callable[[Config], list[str]]:
    return lambda config: [*roles, *["bias"] * bool(config.get("use_bias", True))]


def _scale_and_center(config: Config) -> list[str]:
    return ["gamma"] * bool(config.get("scale", True)) + ["beta"] * bool(config.get("center", True))


def _batch_normalization(config: Config) -> list[str]:
    renorm = ["moving_stddev", "renorm_mean", "renorm_stddev"] * bool(config.get("renorm"))
    return [*_scale_and_center(config), "moving_mean", "moving_variance", *renorm]


_GATED = _with_bias("kernel", "recurrent_kernel")
ROLES: dict[str, Callable[[Config], list[str]]] = {
    **{f"Conv{rank}D{kind}": _with_bias("kernel") for rank in "123" for kind in ("", "Transpose")},
    **{f"DepthwiseConv{rank}D": _with_bias("depthwise_kernel") for rank in "12"},
    **{f"SeparableConv{rank}D": _with_bias("depthwise_kernel", "pointwise_kernel") for rank in "12"},
    **dict.fromkeys(("Dense", "LocallyConnected1D", "LocallyConnected2D", "MaxoutDense"), _with_bias("kernel")),
    **dict.fromkeys((*catalog.RECURRENT, "SimpleRNNCell", "GRUCell", "LSTMCell"), _GATED),
    **dict.fromkeys(("LayerNormalization", "GroupNormalization"), _scale_and_center),
    **dict.fromkeys(("Addons>GroupNormalization", "Addons>InstanceNormalization"), _scale_and_center),
    "Addons>FilterResponseNormalization": lambda c: [
        *["eps_learned"] * bool(c.get("learned_epsilon")),
        "gamma",
        "beta",
    ],
    "BatchNormalization": _batch_normalization,
    "Embedding": lambda config: ["embeddings"],
    "PReLU": lambda config: ["alpha"],
    "EinsumDense": lambda config: ["kernel", *["bias"] * bool(config.get("bias_axes"))],
    "Attention": lambda c: (
        ["scale"] * bool(c.get("use_scale")) + ["concat_score_weight"] * (c.get("score_mode") == "concat")
    ),
    "AdditiveAttention": lambda config: ["scale"] * bool(config.get("use_scale", True)),
    "Normalization": lambda config: ["adapt_mean", "adapt_variance", "count"] * (config.get("mean") is None),
    "Highway": lambda config: ["kernel", "carry_kernel", *["bias", "carry_bias"] * bool(config.get("use_bias", True))],
    "SpectralNormalization": lambda config: ["vector_u"],
}
"""The weights of each class, in the order in which Keras 2 made them."""

_ATTENTION_PARTS = ("_query_dense", "_key_dense", "_value_dense", "_output_dense")


class Store:
    """A container that keeps weights in a tree. This one, for H5's flat lists, has no nodes."""

    def members(self, node: Any, model: Config) -> dict[str, Any]:
        """The nodes of a model's layers, by name."""
        return {}

    def attribute(self, node: Any, name: str) -> Any:
        return None

    def item(self, node: Any, index: int, layers: list[Config]) -> Any:
        return None


@dataclass(frozen=True)
class Holder:
    """A layer, or a part of one, that holds weights itself.

    Attributes:
        names: The names of the layers on the way to it.
        roles: The attribute names of its weights. None for a custom layer.
        node: Its place in the `Store`.
    """

    layer: Config
    address: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    frozen: bool = False
    node: Any = None
    roles: tuple[str, ...] | None = ()

    @property
    def name(self) -> str:
        return self.names[-1]

    def weight(self, role: str, *parts: Array) -> Weight:
        learnable = None if self.roles is None else role not in STATISTICS
        return Weight((*self.address, *role.split("/")), self.name, list(parts), learnable, self.frozen)


def holders(model: Config, store: Store | None = None, node: Any = None) -> list[Holder]:
    """In the order of the layers. Lookup layers are among them, for their vocabularies."""
    return list(_walk(Holder(model, node=node), store or Store()))


def _walk(at: Holder, store: Store) -> Iterator[Holder]:
    kind, config = at.layer["class_name"], at.layer["config"]

    def below(layer: Config, step: str, node: Any = None) -> Holder:
        node = store.attribute(at.node, step) if node is None and not is_model(at.layer) else node
        named = is_model(at.layer) or (layer is not at.layer and "name" in layer["config"])
        frozen = at.frozen or layer["config"].get("trainable") is False
        return Holder(layer, (*at.address, step), (*at.names, *[name_of(layer)] * named), frozen, node)

    if is_model(at.layer):
        whole = {name_of(layer): at.node for layer in children(at.layer) if layer.get(SUBCLASS)}
        members = whole or store.members(at.node, at.layer)
        for layer in children(at.layer):
            yield from _walk(below(layer, name_of(layer), members.get(name_of(layer))), store)
    elif kind not in catalog.LAYERS:
        yield replace(at, roles=None)
    elif kind == "Bidirectional":
        yield from _walk(below(config["layer"], "forward_layer"), store)
        yield from _walk(below(config.get("backward_layer") or config["layer"], "backward_layer"), store)
    elif kind == "StackedRNNCells":
        cells = below(at.layer, "cells")
        for index, cell in enumerate(config["cells"]):
            node = store.item(cells.node, index, config["cells"])
            yield from _walk(replace(cells, layer=cell, address=(*cells.address, str(index)), node=node), store)
    elif kind == "MultiHeadAttention":
        for part in _ATTENTION_PARTS:
            yield replace(below(at.layer, part), roles=tuple(_with_bias("kernel")(config)))
    elif kind in catalog.RECURRENT:
        cell = below(at.layer, "cell")  # Before cells existed, the layer held the weights.
        yield replace(cell, roles=tuple(ROLES[kind](config)), node=at.node if cell.node is None else cell.node)
    else:
        if kind in catalog.LOOKUPS or (kind in ROLES and ROLES[kind](config)):
            yield replace(at, roles=tuple(ROLES[kind](config)) if kind in ROLES else ())
        for key in ("layer", "cell"):
            if isinstance(config.get(key), dict):
                yield from _walk(below(config[key], key), store)


def mismatch(detail: str) -> MigrationError:
    return MigrationError(
        f"The weights do not fit the architecture: {detail}.",
        "They belong to another model, or the file is damaged. Check that both come from the same save.",
    )
