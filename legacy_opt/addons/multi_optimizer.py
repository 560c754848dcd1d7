from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import tensorflow as tf
import tf_keras

from legacy_opt.addons.common import register

Optimizer: TypeAlias = tf_keras.optimizers.legacy.Optimizer
Layers: TypeAlias = tf_keras.layers.Layer | list[tf_keras.layers.Layer]


@register
class MultiOptimizer(Optimizer):
    """Gives each weight to the optimizer that lists its name. No file holds the state of those."""

    def __init__(
        self,
        optimizers_and_layers: Sequence[tuple[Optimizer, Layers]] = (),
        optimizer_specs: Sequence[Mapping[str, Optimizer | list[str]]] = (),
        name: str = "MultiOptimizer",
        **kwargs: object,
    ) -> None:
        super().__init__(name, **kwargs)
        self.optimizer_specs = [
            {"optimizer": optimizer, "weights": [w.name for layer in tf.nest.flatten(layers) for w in layer.weights]}
            for optimizer, layers in optimizers_and_layers
        ]
        self.optimizer_specs += [
            {**spec, "optimizer": tf_keras.optimizers.get(spec["optimizer"], use_legacy_optimizer=True)}
            for spec in optimizer_specs
        ]

    @property
    def inner_optimizers(self) -> list[Optimizer]:
        return [spec["optimizer"] for spec in self.optimizer_specs]

    def apply_gradients(self, grads_and_vars: Iterable[tuple[tf.Tensor, tf.Variable]], **kwargs: object) -> object:
        pairs, steps = list(grads_and_vars), []
        for spec in self.optimizer_specs:
            if own := [pair for pair in pairs if pair[1].name in spec["weights"]]:
                steps.append(spec["optimizer"].apply_gradients(own, **kwargs))
        with tf.control_dependencies(steps):
            return self.iterations.assign_add(1)

    def get_config(self) -> dict[str, object]:
        specs = [
            {**spec, "optimizer": tf_keras.optimizers.serialize(spec["optimizer"], use_legacy_format=True)}
            for spec in self.optimizer_specs
        ]
        return super().get_config() | {"optimizer_specs": specs}
