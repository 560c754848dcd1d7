"""The stock steps gave a vector of inputs a second axis. A model with a graph of layers does that itself today."""

import tensorflow as tf
import tf_keras

from legacy_opt import tf_private
from legacy_opt.files import changes
from legacy_opt.files.origin import Origin


def _as_column(x: object) -> object:
    return tf.expand_dims(x, -1) if isinstance(x, tf.Tensor) and x.shape.rank == 1 else x


class VectorsAsColumns:
    """Mixed into a model that has an `origin`."""

    origin: Origin

    def _with_columns(self, data: object) -> object:
        if tf_private.is_functional(self) or not self.origin.has(changes.VECTORS_BECOME_COLUMNS):
            return data
        x, *rest = tf_keras.utils.unpack_x_y_sample_weight(data)
        return tf_keras.utils.pack_x_y_sample_weight(tf.nest.map_structure(_as_column, x), *rest)

    def train_step(self, data: object) -> object:
        return super().train_step(self._with_columns(data))  # type: ignore[misc]

    def test_step(self, data: object) -> object:
        return super().test_step(self._with_columns(data))  # type: ignore[misc]

    def predict_step(self, data: object) -> object:
        return super().predict_step(self._with_columns(data))  # type: ignore[misc]
