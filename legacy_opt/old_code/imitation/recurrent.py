"""`Recurrent`, the base of RNNs before there were cells. A subclass has the weights, and a `step`."""

from collections.abc import Sequence
from types import ModuleType
from typing import TypeAlias

import tensorflow as tf
import tf_keras

from legacy_opt import running_release, tf_private
from legacy_opt.errors import MigrationError
from legacy_opt.files import changes
from legacy_opt.files.origin import Origin
from legacy_opt.old_code.imitation.layers import old_layer

Shape = tuple[int | None, ...]
Tensors: TypeAlias = tf.Tensor | Sequence[tf.Tensor]
_OF_ALL_RELEASES = {"return_sequences": False, "go_backwards": False, "stateful": False, "unroll": False}
_OF_KERAS_1 = {"consume_less": "cpu", "input_dim": None, "input_length": None}
_OF_KERAS_2 = {"return_state": False, "implementation": 0}


def time_distributed_dense(
    backend: ModuleType,
    x: tf.Tensor,
    w: tf.Tensor,
    b: tf.Tensor | None = None,
    dropout: float | None = None,
    input_dim: int | None = None,
    output_dim: int | None = None,
    timesteps: int | None = None,
    training: bool | None = None,
) -> tf.Tensor:
    """One dropout mask serves all steps of a sample. The sizes that old code passes follow from the tensors."""
    if dropout and 0 < dropout < 1:
        x = backend.in_train_phase(x * backend.dropout(tf.ones_like(x[:, :1]), dropout), x, training=training)
    product = backend.dot(x, w)
    return product if b is None else product + b


def recurrent_base(origin: Origin, backend: ModuleType) -> type:
    def release() -> Origin:
        return running_release.running() or origin

    class Recurrent(old_layer(tf_keras.layers.Layer, origin)):  # type: ignore[misc]
        def __init__(self, **kwargs: object) -> None:
            settings = {key: kwargs.pop(key, default) for key, default in (_OF_KERAS_1 | _OF_KERAS_2).items()}
            settings |= {key: kwargs.pop(key, default) for key, default in _OF_ALL_RELEASES.items()}
            if settings["stateful"]:
                raise MigrationError(
                    f"Your {type(self).__name__} is a stateful subclass of `Recurrent`, which is not imitated.",
                    "Run your script with `keras-migrate run`, which has the real old Keras.",
                )
            if settings["input_dim"]:
                kwargs["input_shape"] = settings["input_length"], settings["input_dim"]
            super().__init__(**kwargs)
            is_keras_1 = release().has(changes.KERAS_1_SPELLING)
            self._saved_keys = (*_OF_ALL_RELEASES, *(_OF_KERAS_1 if is_keras_1 else _OF_KERAS_2))
            for key in ("return_state", *self._saved_keys):
                setattr(self, key, settings[key])
            if not is_keras_1:
                self.dropout = self.recurrent_dropout = 0
            self.supports_masking, self.state_spec = True, None
            self.input_spec = [tf_keras.layers.InputSpec(ndim=3)]

        @property
        def _width(self) -> int:
            return int(self.units if hasattr(self, "units") else self.output_dim)

        def _with_states(self, output: object, states: Sequence[object]) -> object:
            return [output, *states] if self.return_state else output

        def compute_output_shape(self, input_shape: Shape | list[Shape]) -> object:
            samples, steps, *_ = input_shape[0] if isinstance(input_shape, list) else input_shape
            last = samples, self._width
            output = (samples, steps, self._width) if self.return_sequences else last
            return self._with_states(output, [last] * len(self.states))

        def get_output_shape_for(self, input_shape: Shape) -> object:
            return Recurrent.compute_output_shape(self, input_shape)

        def compute_mask(self, inputs: Tensors, mask: Tensors | None = None) -> object:
            kept = tf.nest.flatten(mask)[0] if self.return_sequences else None
            return self._with_states(kept, [None] * len(self.states))

        def get_constants(self, inputs: tf.Tensor, training: bool | None = None) -> list[tf.Tensor]:
            return []

        def preprocess_input(self, inputs: tf.Tensor, training: bool | None = None) -> tf.Tensor:
            return inputs

        def get_initial_state(self, inputs: tf.Tensor) -> list[tf.Tensor]:
            return [tf.zeros((tf.shape(inputs)[0], self._width), inputs.dtype)] * len(self.states)

        get_initial_states = get_initial_state

        def __call__(self, inputs: Tensors, initial_state: Tensors | None = None, **kwargs: object) -> object:
            """Initial states become further inputs, as a saved model has them."""
            given = tf.nest.flatten([inputs, [] if initial_state is None else initial_state])
            if specs := tf.nest.flatten(self.input_spec):
                self.input_spec = [specs[0], *[None] * (len(given) - 1)]
            return super().__call__(given if len(given) > 1 else given[0], **kwargs)

        @tf_private.without_autograph
        def call(
            self,
            inputs: Tensors,
            mask: Tensors | None = None,
            training: bool | None = None,
            initial_state: Tensors | None = None,
        ) -> object:
            x, *states = tf.nest.flatten([inputs, [] if initial_state is None else initial_state])
            if not states:
                is_plural = release().has(changes.INITIAL_STATES_IN_THE_PLURAL)
                states = self.get_initial_states(x) if is_plural else self.get_initial_state(x)
            constants = self.get_constants(x)  # First, since a subclass may keep something of it for the next.
            last, outputs, final = backend.rnn(
                tf_private.without_autograph(lambda *arguments: self.step(*arguments)),
                self.preprocess_input(x),
                states,
                go_backwards=self.go_backwards,
                mask=tf.nest.flatten(mask)[0],
                constants=constants,
                unroll=self.unroll,
                input_length=x.shape[1],
            )
            return self._with_states(outputs if self.return_sequences else last, final)

        def get_config(self) -> dict[str, object]:
            return super().get_config() | {key: getattr(self, key) for key in self._saved_keys}

    return Recurrent
