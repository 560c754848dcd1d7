"""Gives a rebuilt model the `train_step` and `test_step` of the user's class."""

import tensorflow as tf
import tf_keras

from legacy_opt import tf_private
from legacy_opt.files.config.tree import Model
from legacy_opt.files.origin import Origin
from legacy_opt.loading.user_code import UserCode
from legacy_opt.running_release import bound_to

Logs = dict[str, tf.Tensor]
_ANY_SIZE = 32


class Around(tf_keras.Model):
    """Makes one layer of a model with a graph, whose own call a config would count as the first."""

    def __init__(self, body: tf_keras.Model) -> None:
        super().__init__(name=body.name)
        self.body = body
        for name, child in tf.train.TrackableView.children(body).items():
            has_weights = isinstance(child, tf.Variable) or getattr(child, "weights", None)
            if has_weights and name != "optimizer":  # A checkpoint of it has them under these names.
                setattr(self, name, child)

    def call(self, inputs: object, training: bool | None = None) -> object:
        return self.body(inputs, training=training)


class AroundParts(Around):
    """For a model without a `call`, such as a GAN. To be compared, it gives what its parts make of fixed inputs."""

    def call(self, inputs: object, training: bool | None = None) -> object:
        count = tf.shape(tf.nest.flatten(inputs)[0])[0]

        def like(tensor: tf.Tensor) -> tf.Tensor:
            shape = [count, *(size or _ANY_SIZE for size in tensor.shape[1:])]
            return tf.cast(tf.random.stateless_uniform(shape, (1, 2)), tensor.dtype)

        outputs = [part(tf.nest.map_structure(like, part.input), training=False) for part in parts_of(self.body)]
        return tf.nest.flatten(outputs)


def parts_of(model: tf_keras.Model) -> list[tf_keras.Model]:
    return [layer for layer in model.layers if tf_private.is_functional(layer)]


def users_model(layer: tf_keras.Model) -> tf_keras.Model:
    return layer.body if isinstance(layer, Around) else layer


def as_from_fit(data: object) -> object:
    """What a step got from `fit`: the inputs alone, or a tuple that goes as far as there is something."""
    return tf_keras.utils.pack_x_y_sample_weight(*tf_keras.utils.unpack_x_y_sample_weight(data))


class _Delegating:
    """For a model whose last layer is the user's model."""

    layers: list[tf_keras.Model]

    def _inner(self) -> tf_keras.Model:
        inner = users_model(self.layers[-1])
        tf_private.share_compilation(self, inner)
        return inner

    def predict_step(self, data: object) -> object:
        return users_model(self.layers[-1]).predict_step(data)

    def train_step(self, data: object) -> Logs:
        return dict(self._inner().train_step(as_from_fit(data)))

    def test_step(self, data: object) -> Logs:
        return dict(self._inner().test_step(as_from_fit(data)))


def _steps_as_of(origin: Origin, cls: type[tf_keras.Model]) -> dict[str, object]:
    """Those of `cls`, with the losses and the `K` of `origin`."""
    return {name: bound_to(origin, getattr(cls, name)) for name in ("train_step", "test_step")}


def give_steps(model: tf_keras.Model, described: Model, origin: Origin, code: UserCode) -> None:
    if described.own_steps is None:
        return
    is_whole = any(layer.is_whole_model for layer in described.layers)
    cls = type(model)
    first = _Delegating if is_whole else code.find(described.own_steps)
    name = cls.__name__ if is_whole else first.__name__
    namespace = _steps_as_of(origin, first) | {"__module__": cls.__module__}
    object.__setattr__(model, "__class__", type(name, (first, cls), namespace))
