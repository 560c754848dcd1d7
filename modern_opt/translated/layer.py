import contextlib
import functools
import json
from collections import Counter
from collections.abc import Callable, Sequence

import keras
from keras import ops

from modern_opt.core.keras_private import mask_of, with_logits, with_mask
from modern_opt.core.types import Tensor, Variable
from modern_opt.translated import specs
from modern_opt.translated.functions import TranslatedConstraint
from modern_opt.translated.operations.values import Size, Value, shape, supported, tensor, with_shape
from modern_opt.translated.program import DRAWS, Program, Stored, register

Shape = Sequence[int | None]
_TRIAL_SIZES = (24, 48)
"""Sizes that a layer can divide in most ways."""
_DISTRIBUTIONS = dict(
    zip(DRAWS, (keras.random.normal, keras.random.uniform, keras.random.truncated_normal), strict=True)
)


class _Call:
    """One way in which the old model called the layer. Its programs take the tensors, their masks and the weights."""

    def __init__(self, stored: Stored) -> None:
        self.inputs, self.keywords, self.settings = stored["inputs"], stored["keywords"], stored["settings"]
        self.outputs, self.structure = stored["outputs"], stored["structure"]
        self.programs = {phase: Program(program) for phase, program in stored["programs"].items()}

    def takes(self, tensors: Sequence[Tensor], keywords: list[str], settings: dict[str, object]) -> bool:
        same_settings = all(self.settings.get(key) == value for key, value in settings.items())
        return keywords == self.keywords and same_settings and specs.fits(tensors, self.inputs)

    def masks_for(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        """Where the old layer had a mask and this one gets none, no step is masked."""
        found = []
        for x, spec in zip(tensors, self.inputs, strict=True):
            if wanted := spec["mask"]:
                mask = ops.ones(ops.shape(x)[: len(wanted["shape"])], "bool") if mask_of(x) is None else mask_of(x)
                found.append(ops.cast(mask, wanted["dtype"]))
        return found


class _Penalties(keras.regularizers.Regularizer):
    """Those of all the layer's weights. On one variable, they count once a step however often the layer is called."""

    def __init__(self, program: Program, variables: Sequence[Variable]) -> None:
        self._program, self._variables = program, tuple(variables)

    def __call__(self, _: Tensor) -> Tensor:
        return self._program.run(list(map(ops.convert_to_tensor, self._variables)))["outputs"][0]


class _Parts:
    """Keeps what was parsed away from Keras's tracking of attributes."""

    def __init__(self, stored: Stored) -> None:
        self.calls, self.was_trainable = list(map(_Call, stored["calls"])), stored["was_trainable"]
        self.variables: dict[str, Variable] = {}
        self.shapes: dict[tuple[Shape, ...], list[Shape]] = {}


@register
class TranslatedLayer(keras.layers.Layer):
    """An old custom layer, Lambda or subclassed model, as the mathematics that it was traced to.

    It holds the old weights under their old names. `dropouts` has a stock Dropout for each rate that it used.

    Args:
        old_name: The name of the old class.
        translation: JSON with its `weights`, their `penalty`, and its `calls`. Each of those has a program for
            `inference`, and one for `training` and for training when `toggled` from `was_trainable`, where they differ.
    """

    def __init__(self, old_name: str, translation: str, **kwargs: object) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.old_name, self.translation = old_name, translation
        self.supports_masking = True
        self.fixed_draw: Callable[[str, tuple[Size, ...], str], Tensor] | None = None
        self.old_weights: list[Variable] = []
        self._parts = _Parts(json.loads(translation))
        programs = [program for call in self._parts.calls for program in call.programs.values()]
        self._rates = tuple(sorted({step.attributes["rate"] for found in programs for step in found.uses("Dropout")}))
        self.dropouts = [
            keras.layers.Dropout(rate, name=f"{self.name}_dropout_{n}") for n, rate in enumerate(self._rates)
        ]
        if any(any(program.uses(*DRAWS)) for program in programs):
            self.seed_generator = keras.random.SeedGenerator()

    def build(self, input_shape: object = None) -> None:
        stored, variables = json.loads(self.translation), self._parts.variables
        uses: Counter[str] = Counter()
        for weight in stored["weights"]:
            *scopes, name = weight["name"].split("/")
            if count := uses[weight["name"]]:  # On PyTorch, Keras clears the gradient of one variable for each path.
                name = f"{name}-{count}"
            uses[weight["name"]] += 1
            with contextlib.ExitStack() as stack:  # `add_weight` would leave the scopes of old sublayers out.
                for scope in scopes:
                    stack.enter_context(keras.name_scope(scope))
                dtype = supported(weight["dtype"])
                variable = keras.Variable(
                    "zeros", weight["shape"], dtype, weight["trainable"], autocast=False, name=name
                )
            self.old_weights.append(variable)
            variable.trainable = variable.trainable and self.trainable
            if weight["constraint"]:
                variable.constraint = TranslatedConstraint(weight["name"], json.dumps(weight["constraint"]))
            variables[weight["address"]] = variable
        if stored["penalty"] and variables:
            holder = variables[max(stored["weights"], key=lambda weight: weight["trainable"])["address"]]
            holder.regularizer = _Penalties(Program(stored["penalty"]), list(variables.values()))

    def weight_from(self, address: str) -> Variable | None:
        """The variable for the weight that the old file kept at `address`, counted from this layer."""
        return self._parts.variables.get(address)

    def __call__(self, inputs: object, **kwargs: object) -> object:
        """Keras takes no tensors and plain values side by side in `**kwargs`, so the latter travel as `settings`."""
        given = {key: value for key, value in kwargs.items() if value is not None}
        plain = {
            key: given.pop(key)
            for key in sorted(given.keys() - {"training", "settings"})
            if not any(map(_is_tensor, keras.tree.flatten(given[key])))
        }
        return super().__call__(inputs, **given | ({"settings": json.dumps(plain)} if plain else {}))

    def _call_for(self, inputs: object, settings: str, kwargs: dict[str, object]) -> tuple[_Call, list[Tensor]]:
        tensors = list(filter(_is_tensor, keras.tree.flatten([inputs, kwargs])))
        fitting = [call for call in self._parts.calls if call.takes(tensors, sorted(kwargs), json.loads(settings))]
        if not fitting:
            raise specs.no_fit(f"Layer {self.name!r}", tensors, [call.inputs for call in self._parts.calls])

        def misfit(call: _Call) -> tuple[int, int]:
            pairs = zip(tensors, call.inputs, strict=True)
            return sum((mask_of(x) is None) != (spec["mask"] is None) for x, spec in pairs), len(call.settings)

        return min(fitting, key=misfit), tensors

    def compute_output_spec(
        self, inputs: object, training: bool | None = None, settings: str = "{}", **kwargs: object
    ) -> object:
        call, tensors = self._call_for(inputs, settings, kwargs)
        shapes = [spec["shape"] for spec in call.outputs]
        # A layer with an `input_spec` was traced for that, and not for the sizes that its model gave it.
        if any(None in sizes[1:] for sizes in shapes) and any(map(_is_more_exact, tensors, call.inputs)):
            one, other = (self._shapes_with(size, inputs, settings, kwargs) for size in _TRIAL_SIZES)
            shapes = [
                [a if a == b else None for a, b in zip(*pair, strict=True)] for pair in zip(one, other, strict=True)
            ]
            self._parts.shapes[_sample_shapes(tensors)] = shapes
        pairs = zip(shapes, call.outputs, strict=True)
        outputs = [keras.KerasTensor(sizes, supported(spec["dtype"])) for sizes, spec in pairs]
        return specs.filled(call.structure, outputs.__getitem__)

    def _shapes_with(self, size: int, inputs: object, settings: str, kwargs: dict[str, object]) -> list[Shape]:
        """The shapes of the outputs, if each open size of the inputs were `size`."""

        def sized(x: Tensor) -> Tensor:
            return keras.KerasTensor([known or size for known in x.shape], x.dtype) if _is_tensor(x) else x

        inputs, kwargs = keras.tree.map_structure(sized, [inputs, kwargs])
        outputs = super().compute_output_spec(inputs, training=False, settings=settings, **kwargs)
        return [y.shape for y in keras.tree.flatten(outputs) if _is_tensor(y)]

    def call(self, inputs: object, training: bool | None = None, settings: str = "{}", **kwargs: object) -> object:
        call, tensors = self._call_for(inputs, settings, kwargs)
        is_toggled, variables = self.trainable != self._parts.was_trainable, list(self._parts.variables.values())
        phases = ["toggled"] * bool(training and is_toggled) + ["training"] * bool(training) + ["inference"]
        program = next(call.programs[phase] for phase in phases if phase in call.programs)
        arguments = [
            *specs.cast_to(tensors, call.inputs),
            *call.masks_for(tensors),
            *map(ops.convert_to_tensor, variables),
        ]
        noise = {"Dropout": self._dropout} | {op: functools.partial(self._draw, op) for op in DRAWS}
        results = program.run(arguments, noise)
        for variable, value in zip(variables, results["assigned"], strict=True):
            if value is not None:
                variable.assign(ops.stop_gradient(value))
        for penalty in results["penalties"]:
            self.add_loss(ops.mean(penalty))
        for y, known in zip(results["outputs"], self._parts.shapes.get(_sample_shapes(tensors), ()), strict=False):
            with_shape(y, known)
        outputs: list[Tensor] = []
        for y, mask, logits in zip(results["outputs"], results["masks"], results["logits"], strict=True):
            is_taken = any(y is other for other in (*tensors, *outputs))  # Its mask is not ours to change.
            outputs.append(with_logits(with_mask(ops.copy(y) if is_taken else y, mask), logits))
        return specs.filled(call.structure, outputs.__getitem__)

    def _draw(self, op: str, sizes: Value, dtype: str) -> Tensor:
        if self.fixed_draw:
            return self.fixed_draw(op, shape(sizes), dtype)
        return _DISTRIBUTIONS[op](shape(sizes), dtype=supported(dtype), seed=self.seed_generator)

    def _dropout(self, x: Value, noise_shape: Value, rate: float) -> Tensor:
        layer, x = self.dropouts[self._rates.index(rate)], tensor(x)
        if not layer.rate:
            return x
        is_kept = keras.random.uniform(shape(noise_shape), seed=layer.seed_generator) >= layer.rate
        return ops.where(is_kept, x / (1 - layer.rate), ops.zeros_like(x))

    def compute_mask(self, inputs: object, previous_mask: object) -> None:
        return None  # `call` has put the old layer's masks on its outputs.

    def get_config(self) -> dict[str, object]:
        return super().get_config() | {"old_name": self.old_name, "translation": self.translation}


def _is_tensor(value: object) -> bool:
    return hasattr(value, "shape") and hasattr(value, "dtype")


def _sample_shapes(tensors: Sequence[Tensor]) -> tuple[Shape, ...]:
    return tuple(tuple(x.shape[1:]) for x in tensors)


def _is_more_exact(x: Tensor, spec: Stored) -> bool:
    return any(size is not None and traced is None for size, traced in zip(x.shape[1:], spec["shape"][1:], strict=True))
