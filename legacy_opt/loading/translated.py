"""Runs a layer that was translated from a SavedModel. Each allowed operation is made anew, as TensorFlow's own."""

import base64
import json
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf
import tf_keras

from legacy_opt import tf_private
from legacy_opt.errors import first_line
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.tree import Layer
from legacy_opt.files.graphs import allowed
from legacy_opt.files.weights.address import Address


def _constant(shape: list[int], dtype: str, **stored: object) -> tf.Tensor:
    if "base64" in stored:
        return tf.constant(np.frombuffer(base64.b64decode(str(stored["base64"])), dtype).reshape(shape))
    return tf.constant(stored["values"], dtype, shape)


def _branch(condition: tf.Tensor, *arguments: tf.Tensor, then_branch: Settings, else_branch: Settings) -> object:
    return tf.cond(
        condition, lambda: run(then_branch, arguments)["values"], lambda: run(else_branch, arguments)["values"]
    )


def _loop(count: tf.Tensor, *first: tf.Tensor, body: Settings) -> list[tf.Tensor]:
    places = [place for place, result in enumerate(body["results"]["values"]) if result is not None]

    def with_state(state: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        changed = dict(zip(places, state, strict=True))
        return [changed.get(place, value) for place, value in enumerate(first)]

    def advance(step: tf.Tensor, state: list[tf.Tensor]) -> tuple[tf.Tensor, list[tf.Tensor]]:
        new = run(body, with_state(state))["values"]
        return step + 1, [new[place] for place in places]

    return with_state(tf.while_loop(lambda step, _: step < count, advance, (0, [first[place] for place in places]))[1])


_SPECIAL: dict[str, Callable[..., object]] = {
    "Const": _constant,
    "Dropout": lambda x, noise_shape, rate: tf.nn.dropout(x, rate, noise_shape),
    "If": _branch,
    "Loop": _loop,
    "RandomStandardNormal": lambda shape, dtype: tf.random.normal(shape, dtype=dtype),
    "RandomUniform": lambda shape, dtype: tf.random.uniform(shape, dtype=dtype),
    "TruncatedNormal": lambda shape, dtype: tf.random.truncated_normal(shape, dtype=dtype),
    "TensorListFromTensor": lambda x, _, element_dtype: x,
    "TensorListGetItem": lambda items, place, _, element_dtype: items[place],
    "TensorListReserve": lambda _, length, element_dtype: tf.TensorArray(element_dtype, length),
    "TensorListSetItem": lambda items, place, item, element_dtype: items.write(place, item),
    "TensorListStack": lambda items, _, element_dtype: items.stack(),
}


def _operation(op: str, inputs: list[tf.Tensor], attributes: Settings) -> object:
    if op in _SPECIAL:
        return _SPECIAL[op](*inputs, **attributes)
    if op not in allowed.OPERATIONS:
        raise ValueError(f"{op} is not among the allowed operations.")
    return getattr(tf.raw_ops, op)(**tf_private.inputs_by_name(op, inputs), **attributes)


def run(program: Settings, arguments: Sequence[tf.Tensor]) -> dict[str, list[tf.Tensor]]:
    values: list[tf.Tensor] = []

    def value_of(reference: int | list[int]) -> tf.Tensor:
        return values[reference] if isinstance(reference, int) else values[reference[0]][reference[1]]

    for op, inputs, attributes, *shapes in program["steps"]:
        try:
            result = (
                arguments[attributes["place"]]
                if op == "input"
                else _operation(op, [*map(value_of, inputs)], attributes)
            )
        except (ArithmeticError, AttributeError, LookupError, TypeError) as error:  # The file chose the arguments.
            raise ValueError(f"{op} fails on its arguments: {first_line(error)}") from error
        for output, shape in zip(tf.nest.flatten(result), next(iter(shapes), ()), strict=False):
            if tf.is_symbolic_tensor(output) and op != "TensorListFromTensor":
                output.set_shape(shape)
        values.append(result)
    return {
        name: [None if reference is None else value_of(reference) for reference in references]
        for name, references in program["results"].items()
    }


class TranslatedLayer(tf_keras.layers.Layer):
    def __init__(self, layer: Layer) -> None:
        super().__init__(name=layer.name, trainable=not layer.is_flagged_frozen, autocast=False)
        self._translation = str(layer.translation)
        stored = json.loads(self._translation)
        self._variables = {
            weight["address"]: self.add_weight(
                weight["name"], weight["shape"], weight["dtype"], "zeros", trainable=weight["trainable"]
            )
            for weight in stored["weights"]
        }
        if penalty := stored["penalty"]:
            self.add_loss(lambda: run(penalty, self._values())["outputs"][0])

    def variable_at(self, address: Address) -> tf.Variable | None:
        return self._variables.get(str(address))

    def _in_order(self) -> list[tf.Variable]:
        return [self._variables[key] for key in sorted(self._variables, key=lambda key: int(key.partition("/")[0]))]

    def _values(self) -> list[tf.Tensor]:
        return list(map(tf.convert_to_tensor, self._in_order()))

    @tf_private.without_autograph
    def call(self, inputs: object, training: bool | None = None, **kwargs: object) -> object:
        given = {key: value for key, value in kwargs.items() if value is not None and key != "mask"}
        tensors = list(filter(tf.is_tensor, tf.nest.flatten([inputs, given])))
        call = next((call for call in json.loads(self._translation)["calls"] if _takes(call, tensors, given)), None)
        if call is None:
            raise ValueError(f"The SavedModel has no trace of layer {self.name!r} for these arguments.")
        if tf.is_symbolic_tensor(training):
            raise ValueError(f"Layer {self.name!r} comes from a SavedModel, and needs eager execution.")
        program = call["programs"].get("training" if training else "inference", call["programs"]["inference"])
        tensors = [tf.cast(x, spec["dtype"]) for x, spec in zip(tensors, call["inputs"], strict=True)]
        results = run(program, [*tensors, *self._values()])
        for variable, value in zip(self._in_order(), results["assigned"], strict=True):
            if value is not None:
                variable.assign(value)
        for penalty in results["penalties"]:
            self.add_loss(penalty)
        outputs = [
            tf.ensure_shape(y, spec["shape"]) if not y.shape.is_subtype_of(tf.TensorShape(spec["shape"])) else y
            for y, spec in zip(results["outputs"], call["outputs"], strict=True)
        ]
        return tf.nest.map_structure(lambda place: None if place is None else outputs[place], call["structure"])

    def get_config(self) -> Settings:
        raise NotImplementedError(f"Layer {self.name!r} has no source, so only a SavedModel can hold it.")


def _takes(call: Settings, tensors: Sequence[tf.Tensor], given: Settings) -> bool:
    settings = {key: value for key, value in given.items() if key not in call["keywords"]}
    return (
        len(tensors) == len(call["inputs"])
        and all(x.shape.is_compatible_with(spec["shape"]) for x, spec in zip(tensors, call["inputs"], strict=True))
        and all(call["settings"].get(key) == value for key, value in settings.items())
    )
