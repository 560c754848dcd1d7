"""The model and the batch that two optimizers are compared on."""

from typing import Any

import numpy as np
import tensorflow as tf

from legacy_opt.errors import MigrationError
from legacy_opt.files.config.inputs import InputSpec
from legacy_opt.files.source import Source
from legacy_opt.loading.load import load_source
from legacy_opt.loading.user_code import UserCode
from migration.checking import data as batches
from migration.checking.reference import packed
from migration.options import Options


class Problem:
    """The original model on tf_keras, which computes the gradients for both sides."""

    def __init__(self, source: Source, code: UserCode, options: Options) -> None:
        loaded = load_source(source, code, quiet=True, metrics=False)
        self.model, self.params = loaded.model, loaded.params
        owners = {id(variable): weight for weight, variable in loaded.variables.items()}
        self.weights = [owners[id(param)] for param in self.params]
        if not self.params:
            raise MigrationError(
                f"{source.path} has no trainable weights.", "Compare an optimizer by its name instead."
            )
        specs = [InputSpec(tuple(tensor.shape), tensor.dtype.name) for tensor in self.model.inputs]
        try:
            data = (
                batches.from_file(options.data, specs, len(self.model.outputs))
                if options.data
                else batches.synthetic(source, specs, self._predict)[0]
            )
        except batches.NoValidInputError as error:
            raise MigrationError(
                f"The model ran on no synthetic input ({error}).", "Pass real inputs with --data."
            ) from error
        self._x = packed(self.model.input, [tf.constant(x) for x in data.batches[0]])
        targets = data.targets or batches.targets_for(source, self._predict(data.batches[0])) or []
        self._targets = packed(self.model.output, [tf.constant(target) for target in targets])
        self.loss_and_gradients = tf.function(self._loss_and_gradients, autograph=False)

    def _predict(self, x: batches.Batch) -> batches.Batch:
        return [
            y.numpy()
            for y in tf.nest.flatten(self.model(packed(self.model.input, [tf.constant(array) for array in x])))
        ]

    def _loss_and_gradients(self) -> tuple[tf.Tensor, list[Any]]:
        with tf.GradientTape() as tape:
            predictions = self.model(self._x, training=True)
            loss = self.model.compiled_loss(self._targets, predictions, regularization_losses=self.model.losses)
        return loss, tape.gradient(loss, self.params, unconnected_gradients="zero")

    def values(self) -> list[np.ndarray]:
        return [param.numpy() for param in self.params]

    def set_values(self, values: list[np.ndarray]) -> None:
        for param, value in zip(self.params, values, strict=True):
            param.assign(value)
