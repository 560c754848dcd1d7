"""Modules like `keras.layers.core`, with the bases and helpers that old layers took from them."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace

import tensorflow as tf

from legacy_opt import tf_private
from legacy_opt.files.origin import Origin
from legacy_opt.old_code.imitation import recurrent
from legacy_opt.old_code.proxy import Proxy

_SUBMODULES = {
    "layers": "core convolutional convolutional_recurrent pooling local recurrent embeddings merge normalization "
    "advanced_activations noise wrappers cudnn_recurrent recurrent_v2 normalization_v2 dense_attention",
    "engine": "topology training network sequential saving base_layer input_layer input_spec",
    "utils": "generic_utils np_utils data_utils io_utils layer_utils vis_utils training_utils multi_gpu_utils tf_utils",
    "optimizer_v2": "optimizer_v2 adam adamax nadam rmsprop adagrad adadelta gradient_descent learning_rate_schedule",
}
MOVED = {
    "merge": {"_Merge": "layers.merging.base_merge:_Merge"},
    "convolutional": {
        **dict.fromkeys(("_Conv", "Conv"), "layers.convolutional.base_conv:Conv"),
        **dict.fromkeys(("_SeparableConv", "SeparableConv"), "layers.convolutional.base_separable_conv:SeparableConv"),
        **dict.fromkeys(("Deconvolution2D", "Deconv2D"), "layers:Conv2DTranspose"),
        **dict.fromkeys(("Deconvolution3D", "Deconv3D"), "layers:Conv3DTranspose"),
    },
    "pooling": {
        **{f"Pooling{n}D": f"layers.pooling.base_pooling{n}d:Pooling{n}D" for n in "123"},
        **{
            f"{prefix}GlobalPooling{n}D": f"layers.pooling.base_global_pooling{n}d:GlobalPooling{n}D"
            for prefix in ("", "_")
            for n in "123"
        },
    },
    "recurrent": {
        "DropoutRNNCellMixin": "layers.rnn.dropout_rnn_cell_mixin:DropoutRNNCellMixin",
        "_standardize_args": "layers.rnn.rnn_utils:standardize_args",
        "_generate_zero_filled_state": "layers.rnn.rnn_utils:generate_zero_filled_state",
        "_generate_zero_filled_state_for_cell": "layers.rnn.rnn_utils:generate_zero_filled_state_for_cell",
    },
    "dense_attention": {"BaseDenseAttention": "layers.attention.base_dense_attention:BaseDenseAttention"},
    "tf_utils": {name: f"utils.control_flow_util:{name}" for name in ("smart_cond", "constant_value")},
}
"""Where the internals of tf_keras have each name of an old module."""


def _moved(places: Mapping[str, str], adapt_layer: Callable[[object], object]) -> SimpleNamespace:
    pairs = {name: place.split(":") for name, place in places.items()}
    return SimpleNamespace(
        **{name: adapt_layer(getattr(tf_private.internal_module(module), now)) for name, (module, now) in pairs.items()}
    )


def _dropout_masks(
    backend: Proxy, ones: tf.Tensor, rate: float, training: object = None, count: int = 1
) -> tf.Tensor | list[tf.Tensor]:
    masks = [backend.in_train_phase(lambda: backend.dropout(ones, rate), ones, training) for _ in range(count)]
    return masks if count > 1 else masks[0]


def deconv_length(
    size: int | None, stride: int, window: int, padding: str, output_padding: int | None = None, dilation: int = 1
) -> int | None:
    length: int | None = tf_private.internal_module("utils.conv_utils").deconv_output_length(
        size, window, padding, output_padding, stride, dilation
    )
    return length


class LayerInterfaces:
    """The decorators that let a layer take Keras 1's arguments. A saved config has those of Keras 2."""

    def __getattr__(self, name: str) -> Callable[[object], object]:
        if not re.fullmatch(r"legacy_\w+_support", name):
            raise AttributeError(name)
        return lambda constructor: constructor


class _Internals:
    """What tf_keras has at `path`, in the layout of Keras 2.9 and later. A name that `public` has comes from there."""

    def __init__(self, path: str, public: Proxy, adapt_layer: Callable[[object], object]) -> None:
        self._path, self._public, self._adapt_layer = path, public, adapt_layer

    def __getattr__(self, name: str) -> object:
        if name.startswith("__") or not tf_private.has_internal_module(self._path):
            raise AttributeError(name)
        if tf_private.has_internal_module(path := f"{self._path}.{name}"):
            old_name = self._public.__name__ + path.removeprefix(path.partition(".")[0])
            return Proxy(old_name, _Internals(path, self._public, self._adapt_layer))
        found = getattr(tf_private.internal_module(self._path), name)
        is_deep = "." in self._path
        return getattr(self._public, name) if is_deep and hasattr(self._public, name) else self._adapt_layer(found)


def _listed(value: object, allow_tuple: bool = False) -> list[object]:
    if isinstance(value, list):
        return value
    return list(value) if allow_tuple and isinstance(value, tuple) else [value]


def _transposed_shape(shape: Sequence[object], target_format: str, spatial_axes: Sequence[int]) -> Sequence[object]:
    """`shape` has its channels last."""
    if target_format == "channels_last":
        return shape
    moved = [*shape[: spatial_axes[0]], shape[-1], *(shape[axis] for axis in spatial_axes)]
    return moved if isinstance(shape, list) else tuple(moved)


def link(modules: Mapping[str, Proxy], origin: Origin, adapt_layer: Callable[[object], object]) -> None:
    """Each has the names of its package too."""
    for package, names in _SUBMODULES.items():
        public = modules[package]
        for name in names.split():
            own, later = _moved(MOVED.get(name, {}), adapt_layer), _Internals(f"{package}.{name}", public, adapt_layer)
            setattr(public, name, Proxy(f"{public.__name__}.{name}", public, own, later))
    for package in ("layers", "engine", "utils"):
        modules[package].__sources__ += (_Internals(package, modules[package], adapt_layer),)
    backend, layers = modules["backend"], modules["layers"]
    base = recurrent.recurrent_base(origin, backend)
    for module in (layers, modules["legacy"].layers):
        vars(module).update(Recurrent=base)
    dense = functools.partial(recurrent.time_distributed_dense, backend)
    vars(layers.recurrent).update(
        _generate_dropout_mask=functools.partial(_dropout_masks, backend),
        _time_distributed_dense=dense,
        time_distributed_dense=dense,
    )
    vars(modules["utils"].generic_utils).update(
        to_list=_listed,
        transpose_shape=_transposed_shape,
        unpack_singleton=lambda items: items[0] if len(items) == 1 else items,
    )
    image_utils = tf_private.internal_module("applications.imagenet_utils")
    vars(modules["applications"].imagenet_utils).update(_obtain_input_shape=image_utils.obtain_input_shape)
    vars(modules["optimizers"]).update(optimizer_v2=modules["optimizer_v2"])
