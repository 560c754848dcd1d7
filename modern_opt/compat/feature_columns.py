from collections.abc import Mapping, Sequence

import keras
from keras import ops

from modern_opt.compat.registry import register
from modern_opt.core.types import Tensor

Column = Mapping[str, object]


def _encoder(column: Column) -> keras.layers.Layer | None:
    if "vocabulary" in column:
        words = list(column["vocabulary"])  # type: ignore[call-overload]
        lookup = keras.layers.StringLookup if isinstance(words[0], str) else keras.layers.IntegerLookup
        return lookup(vocabulary=words, num_oov_indices=1)
    return None


@register
class DenseFeatures(keras.layers.Layer):
    """Joins a dictionary of features into one matrix, as the feature columns of TensorFlow did.

    Each of `columns` has a `key` and a `width`. It gives that feature's numbers, unless it also has one of these:

    - `boundaries`: a one-hot row for the bucket of each number;
    - `classes`: how often each whole number below this occurs;
    - `vocabulary`: how often each of these occurs. Others do not count.
    """

    def __init__(self, columns: Sequence[Column], **kwargs: object) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.columns = [dict(column) for column in columns]
        self.lookups = [_encoder(column) or keras.layers.Identity() for column in columns]

    def build(self, input_shape: object) -> None:
        """The lookups have their words already."""

    def _matrix(self, column: Column, lookup: keras.layers.Layer, values: Tensor) -> Tensor:
        values = lookup(values)
        values = ops.reshape(values, (ops.shape(values)[0], -1))
        match column:
            case {"boundaries": [*boundaries]}:
                is_above = ops.cast(values, "float32")[..., None] >= ops.convert_to_tensor(boundaries, "float32")
                rows = ops.one_hot(ops.sum(ops.cast(is_above, "int32"), -1), len(boundaries) + 1)
                return ops.reshape(rows, (ops.shape(rows)[0], -1))
            case {"classes": int(classes)}:
                return ops.sum(ops.one_hot(ops.cast(values, "int32"), classes), 1)
            case {"vocabulary": [*words]}:
                return ops.sum(ops.one_hot(values, len(words) + 1), 1)[:, 1:]
        return ops.cast(values, "float32")

    def call(self, inputs: Mapping[str, Tensor]) -> Tensor:
        pairs = zip(self.columns, self.lookups, strict=True)
        return ops.concatenate(
            [self._matrix(column, lookup, inputs[str(column["key"])]) for column, lookup in pairs], 1
        )

    def compute_output_spec(self, inputs: Mapping[str, keras.KerasTensor]) -> keras.KerasTensor:
        batch = next(iter(inputs.values())).shape[0]
        return keras.KerasTensor((batch, sum(int(str(column["width"])) for column in self.columns)), "float32")

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "columns": self.columns}
