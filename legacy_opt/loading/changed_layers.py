"""Layers that computed something else in earlier releases.

Each has the name of the layer that it corrects, so a model saves as it was saved.
"""

from typing import Any

import tensorflow as tf
import tf_keras
from tf_keras import layers

from legacy_opt import tf_private
from legacy_opt.files import changes
from legacy_opt.files.config.layers import Family, names_in
from legacy_opt.files.origin import Origin
from legacy_opt.loading import batch_normalization, masked_steps, preprocessing, theano_ties, time_distributed
from legacy_opt.old_functions import batch_dot_by_matmul, resize_by_factor


@tf_keras.utils.register_keras_serializable("legacy_opt", "Corrected")
class SummedOverBatch(tf_keras.regularizers.Regularizer):
    """Undoes tf.keras's division of an activity penalty by the batch size."""

    def __init__(self, original: Any) -> None:
        self.original = tf_keras.regularizers.get(original)

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        return self.original(x) * tf.cast(tf.shape(x)[0], x.dtype)

    def get_config(self) -> dict[str, Any]:
        return {"original": tf_keras.regularizers.serialize(self.original, use_legacy_format=True)}


class ActivityRegularization(layers.ActivityRegularization):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.activity_regularizer = SummedOverBatch(self.activity_regularizer)  # type: ignore[has-type]


class UpSampling2D(layers.UpSampling2D):
    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return resize_by_factor(inputs, self.size[0], self.size[1], self.data_format, self.interpolation)


class Dot(layers.Dot):
    def call(self, inputs: list[tf.Tensor]) -> tf.Tensor:
        given = [self.axes] * 2 if isinstance(self.axes, int) else self.axes
        axes = [axis % x.shape.rank for axis, x in zip(given, inputs, strict=True)]
        if self.normalize:
            inputs = [tf.nn.l2_normalize(x, axis) for x, axis in zip(inputs, axes, strict=True)]
        return batch_dot_by_matmul(inputs[0], inputs[1], axes)


class Bidirectional(layers.Bidirectional):
    """Repeats the last output at a masked step."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.forward_layer.zero_output_for_mask = self.backward_layer.zero_output_for_mask = False


def _bidirectional_of_early_tf2() -> type:
    class Bidirectional(layers.Bidirectional):
        """Repeats the last output, too, around a layer that cuDNN could run."""

        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs)
            for layer in filter(tf_private.could_use_cudnn, (self.forward_layer, self.backward_layer)):
                layer.zero_output_for_mask = False

    return Bidirectional


class ReLU(layers.ReLU):
    def compute_mask(self, inputs: tf.Tensor, mask: tf.Tensor | None = None) -> None:
        return None


class Layer(layers.Layer):
    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return tf.nest.map_structure(tf.identity, inputs)  # Without their masks.


class Softmax(layers.Softmax):
    def call(self, inputs: tf.Tensor, mask: tf.Tensor | None = None) -> tf.Tensor:
        return tf_private.without_logits(super().call(inputs, mask))


def _blind_to_masks(cls: type[layers.Layer]) -> type:
    def call(self: layers.Layer, inputs: tf.Tensor) -> tf.Tensor:
        return cls.call(self, inputs)

    return type(cls.__name__, (cls,), {"call": call})


class MultiHeadAttention(layers.MultiHeadAttention):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.supports_masking = False

    def call(self, query: tf.Tensor, value: tf.Tensor, key: Any = None, attention_mask: Any = None,
             return_attention_scores: bool = False, training: Any = None) -> Any:  # fmt: skip
        query, value, key = (
            x if x is None else tf.identity(x) * 1 for x in (query, value, key)
        )  # Without their masks.
        return super().call(query, value, key, attention_mask, return_attention_scores, training)


def _on_any_device(cls: Any) -> type:
    """TensorFlow's CPU kernels lack channels_first, so the call transposes around channels_last."""

    def call(self: Any, inputs: tf.Tensor) -> tf.Tensor:
        if self.data_format != "channels_first":
            return cls.call(self, inputs)
        rank, activation = inputs.shape.rank, getattr(self, "activation", None)
        tf_private.set_data_format(self, "channels_last")
        self.activation = None
        try:
            outputs = cls.call(self, tf.transpose(inputs, [0, *range(2, rank), 1]))
        finally:
            tf_private.set_data_format(self, "channels_first")
            self.activation = activation
        outputs = tf.transpose(outputs, [0, rank - 1, *range(1, rank - 1)])
        return outputs if activation is None else activation(outputs)

    return type(cls.__name__, (cls,), {"call": call})


def _subsampling_first(cls: Any) -> type:
    """A strided 1x1 convolution as a slice and a plain one. oneDNN's gradient for the former can corrupt memory."""

    def convolution_op(self: Any, inputs: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        if set(self.kernel_size) != {1} or set(self.strides) == {1} or self.groups != 1:
            return cls.convolution_op(self, inputs, kernel)
        kept = inputs[(..., *(slice(None, None, stride) for stride in self.strides), slice(None))]
        # Without a format, the eager gradient in three dimensions fails.
        return tf.nn.convolution(kept, kernel, data_format=("NWC", "NHWC", "NDHWC")[self.rank - 1])

    return type(cls.__name__, (cls,), {"convolution_op": convolution_op})


def _saving(name: str, key: str, default: object) -> type:
    """The class `name`, which has `key` in its config too. tf_keras takes that argument, and leaves it out."""
    cls = getattr(layers, name)

    def get_config(self: layers.Layer) -> dict[str, object]:
        value = getattr(self, key)
        return cls.get_config(self) | ({} if value == default else {key: value})

    return type(name, (cls,), {"get_config": get_config})


_SAVING_MORE = (
    _saving("Attention", "causal", False),
    _saving("AdditiveAttention", "causal", False),
    _saving("AlphaDropout", "noise_shape", None),
    _saving("SpatialDropout2D", "data_format", None),
    _saving("SpatialDropout3D", "data_format", None),
)
_WITH_CHANNELS = [f"{kind}{rank}D" for rank in "123" for kind in ("MaxPooling", "AveragePooling", "Conv")]
_WITH_CHANNELS += [f"{kind}Conv{rank}D" for rank in "12" for kind in ("Separable", "Depthwise")]
_WITH_CHANNELS += ["Conv2DTranspose", "Conv3DTranspose"]
ON_ANY_DEVICE = {name: _on_any_device(getattr(layers, name)) for name in _WITH_CHANNELS}
ON_ANY_DEVICE |= {name: _subsampling_first(ON_ANY_DEVICE[name]) for name in ("Conv1D", "Conv2D", "Conv3D")}
GroupNormalization = _blind_to_masks(layers.GroupNormalization)


class AddonsGroupNormalization(GroupNormalization):  # type: ignore[misc, valid-type]
    """The base of those that old code makes."""


_BEFORE = (
    (changes.ACTIVITY_PENALTY_IS_AVERAGED, ActivityRegularization),
    (changes.BATCH_DOT_CONTRACTS, Dot),
    (changes.HALF_PIXEL_UPSAMPLING, UpSampling2D),
    (changes.BIDIRECTIONAL_ZEROES_MASKED_STEPS, Bidirectional),
    (changes.SOFTMAX_LAYER_KEEPS_LOGITS, Softmax),
    (changes.SOFTMAX_TAKES_MASK, _blind_to_masks(Softmax)),
    (changes.SOFTMAX_LAYER_IS_ONE_OPERATION, _blind_to_masks(layers.Softmax)),
    (changes.GROUP_STATISTICS_TAKE_MASK, GroupNormalization),
    (changes.TIME_DISTRIBUTED_TAKES_MASK, time_distributed.TimeDistributed),
    (changes.ATTENTION_TAKES_MASK, MultiHeadAttention),
    (changes.RELU_PASSES_MASK, ReLU),
    (changes.UNCHANGED_TENSORS_KEEP_MASKS, Layer),
    (changes.RANDOM_CONTRAST_CLIPS, preprocessing.RandomContrast),
    (changes.RANDOM_CROP_CROPS_FIRST, preprocessing.RandomCrop),
)
"""For each change that tf_keras has, the class for releases that lacked it. Of two with one name, the later wins."""
_WHILE = (
    (changes.CUDNN_PATH_CARRIES_OUTPUTS, _bidirectional_of_early_tf2()),
    (changes.BIDIRECTIONAL_ZEROES_LAST_OUTPUT, masked_steps.Bidirectional),
    (changes.BINS_INCLUDE_UPPER_BOUNDARY, preprocessing.Discretization),
    (changes.INVERSION_ADDS_THE_MEAN_FIRST, preprocessing.Normalization),
    (changes.CONTRASTS_EACH_IMAGE, preprocessing.image_by_image(layers.RandomContrast)),
    (changes.CROPS_EACH_IMAGE, preprocessing.image_by_image(layers.RandomCrop)),
    *((changes.TIED_MAXIMA_EACH_GET_THE_GRADIENT, cls) for cls in theano_ties.CLASSES),
)
"""For each change that tf_keras lacks, the class for releases that had it."""


CHANGED = {
    *(cls.__name__ for _, cls in (*_BEFORE, *_WHILE)),
    *names_in(Family.RECURRENT, Family.CELL),
    "BatchNormalization",
} - {"Layer"}
"""The classes whose mathematics or defaults depend on the release."""


def classes_for(origin: Origin) -> dict[str, type]:
    """What to use in place of tf_keras's own layers, for a model from `origin`."""
    found = *_SAVING_MORE, *_corrections(origin), time_distributed.class_for(origin)
    return ON_ANY_DEVICE | {cls.__name__: cls for cls in found if cls}


def is_uncorrected(layer: layers.Layer, origin: Origin) -> bool:
    """Whether `layer` is tf_keras's own where a model from `origin` would have a correction."""
    is_stock = type(layer) is getattr(layers, type(layer).__name__, None)
    is_changed = is_stock and type(layer).__name__ in [cls.__name__ for cls in _corrections(origin)]
    return is_changed or averages_wrongly(layer, origin)


def averages_wrongly(layer: layers.Layer, origin: Origin) -> bool:
    """Whether `layer` divides its activity penalty by the size of the batch, where `origin` did not."""
    penalty = layer.activity_regularizer
    is_averaged = penalty is not None and not isinstance(penalty, SummedOverBatch)
    return is_averaged and not origin.has(changes.ACTIVITY_PENALTY_IS_AVERAGED)


def _corrections(origin: Origin) -> list[type]:
    classes: list[type] = [cls for change, cls in _BEFORE if not origin.has(change)]
    classes += [cls for change, cls in _WHILE if origin.has(change)]
    classes += masked_steps.rnns_for(origin)
    if not origin.has(changes.BATCH_STATISTICS_TAKE_MASK):
        classes.append(batch_normalization.class_for(origin))
    return classes
