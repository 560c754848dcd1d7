import json
from collections.abc import Sequence
from types import SimpleNamespace

import keras
from keras import ops

from modern_opt.compat.operations.sizes import ON_JAX
from modern_opt.core import execution, gradients, keras_private
from modern_opt.core.base import Optimizer
from modern_opt.core.types import Rate, Tensor, Variable
from modern_opt.translated.operations.values import at_once, supported, tensor
from modern_opt.translated.program import Program, Stored, array_of, register


class _Step:
    """The program takes the loss, each gradient, the weights and the state. It returns the last two, where they change.

    Attributes:
        weights: The name and the shape of each, and whether its gradient comes as values and their rows.
        state: The first value of each variable: a constant, or `{"copy_of": place of a weight}`.
        rates, counters, slots: Places in the state.
        skips_idle_weights: Whether a weight without a gradient stays as it is. Otherwise it takes zeros for one.
    """

    def __init__(self, stored: Stored) -> None:
        self.program, self.weights, self.state = Program(stored["program"]), stored["weights"], stored["state"]
        self.rates, self.counters, self.slots = stored["rates"], stored["counters"], stored["slots"]
        self.reads_loss, self.skips_idle_weights = stored["reads_loss"], stored["skips_idle_weights"]
        self.unsaved = stored["unsaved"]
        self.variables: list[Variable] = []


@register
class TranslatedOptimizer(Optimizer):
    """An old optimizer, as the mathematics that its step was traced to. `migration.lift` makes one.

    It fits only the weights that it was traced on. For others, lift the old optimizer again.

    Args:
        translation: The step, as JSON.
        learning_rate: It takes the place of the old optimizer's rate in each step.
        **kwargs: The arguments of `keras.optimizers.Optimizer`.
    """

    def __init__(self, translation: str, learning_rate: Rate = 0.0, **kwargs: object) -> None:
        super().__init__(learning_rate, **kwargs)  # type: ignore[arg-type]
        self.translation = translation
        self._coming = SimpleNamespace(loss=None)  # Keras would track a tensor in an attribute of its own.

    @property
    def counters(self) -> list[Variable]:
        """Those with which the old optimizer counted its steps."""
        return [self._state[place] for place in self._step.counters]

    @property
    def slots(self) -> list[Variable]:
        """The arrays that the old optimizer listed as its state."""
        return [self._state[place] for place in self._step.slots]

    @property
    def unsaved_names(self) -> list[str]:
        """Those of the variables that steer training, and that the old optimizer never saved."""
        return list(self._step.unsaved)

    def build(self, variables: Sequence[Variable]) -> None:
        if self.built:
            return
        step = _Step(json.loads(self.translation))
        if [tuple(variable.shape) for variable in variables] != [tuple(weight["shape"]) for weight in step.weights]:
            raise ValueError(
                f"{self.name} was translated for {len(step.weights)} weights, and these {len(variables)} are others. "
                "To train other layers, compile with `migration.lift` of the old optimizer, or with another optimizer."
            )
        super().build(variables)
        self._step, step.variables = step, list(variables)
        self._state = [self._add_state(f"state_{n}", first, variables) for n, first in enumerate(step.state)]

    def _add_state(self, name: str, first: Stored, variables: Sequence[Variable]) -> Variable:
        with at_once():
            value = ops.convert_to_numpy(variables[first["copy_of"]]) if "copy_of" in first else array_of(first)
        return self.add_variable(value.shape, lambda *_, **__: tensor(value), supported(value.dtype.name), name=name)

    def scale_loss(self, loss: Tensor) -> Tensor:
        """Keras calls this before each step, which is how an optimizer that reads the loss gets it."""
        self._coming.loss = None if ON_JAX else loss
        return super().scale_loss(loss)

    def take_loss(self, *, is_needed: bool) -> Tensor:
        loss, self._coming.loss = self._coming.loss, None
        if is_needed and loss is None:
            remedy = "Call `optimizer.scale_loss(loss)` before each step, as `fit` does."
            raise ValueError(f"{self.name} reads the loss. {'JAX hands it to no optimizer.' if ON_JAX else remedy}")
        return ops.stop_gradient(ops.cast(loss, "float32")) if is_needed else ops.zeros(())

    def clip(self, grads: list[Tensor], variables: list[Variable]) -> list[Tensor]:
        """Repeated rows stay apart unless there is a limit, since the old step saw them so."""
        return super().clip(grads, variables) if any(getattr(self, kind) for kind in gradients.CLIPPERS) else grads

    def update(self, grads: list[Tensor], variables: list[Variable], learning_rate: Tensor) -> None:
        step, loss = self._step, self.take_loss(is_needed=self._step.reads_loss)
        given = {keras_private.index_of(self, variable): g for g, variable in zip(grads, variables, strict=True)}
        inputs = [
            part
            for place, (variable, weight) in enumerate(zip(step.variables, step.weights, strict=True))
            for part in _as_taken(given.get(place), variable, weight["takes_rows"])
        ]
        idle = {
            place
            for place, variable in enumerate(step.variables)
            if place not in given and (step.skips_idle_weights or not variable.trainable)
        }

        def take_step(loss: Tensor, inputs: list[Tensor], rate: Tensor) -> None:
            self._take_step(loss, inputs, rate, idle)

        # The number of rows varies from step to step, and one compilation cannot assign on several devices.
        if not (any(weight["takes_rows"] for weight in step.weights) or execution.is_distributed()):
            take_step = execution.compiled(take_step, step.variables)
        execution.once_for_all_replicas(take_step, loss, inputs, execution.snapshot(learning_rate))

    def decay_weights(self, variables: Sequence[Variable], rate: Tensor) -> None:
        """Keras's own `weight_decay`."""
        for variable in variables:
            if keras_private.decays_weight(self, variable):
                variable.assign(variable - variable * self.weight_decay * ops.cast(rate, variable.dtype))

    def _take_step(self, loss: Tensor, inputs: list[Tensor], rate: Tensor, idle: set[int]) -> None:
        step = self._step
        self.decay_weights([variable for place, variable in enumerate(step.variables) if place not in idle], rate)
        weights, state = (list(map(ops.convert_to_tensor, found)) for found in (step.variables, self._state))
        for place in step.rates:
            state[place] = ops.cast(rate, state[place].dtype)
        results = step.program.run([loss, *inputs, *weights, *state])
        pairs = [
            pair for place, pair in enumerate(zip(step.variables, results["weights"], strict=True)) if place not in idle
        ]
        pairs += zip(self._state, results["state"], strict=True)
        if step.rates and isinstance(self.learning_rate, keras.Variable):  # Some optimizers adapt their own rate.
            pairs.append((self.learning_rate, results["state"][step.rates[0]]))
        # A new value may be the very memory of another variable, which PyTorch overwrites in place.
        shared = {id(value) for value in (*weights, *state)}
        pairs = [(old, execution.snapshot(new) if id(new) in shared else new) for old, new in pairs if new is not None]
        for variable, value in pairs:
            variable.assign(ops.cast(value, variable.dtype))

    def get_config(self) -> dict[str, object]:
        return super().get_config() | {"translation": self.translation}


def _as_taken(gradient: Tensor | None, variable: Variable, takes_rows: bool) -> list[Tensor]:
    if takes_rows and gradient is not None and gradients.is_sparse(gradient):
        return [gradient.values, ops.cast(gradient.indices, "int32")]
    dense = (
        ops.zeros(variable.shape, variable.dtype) if gradient is None else gradients.to_dense(gradient, variable.shape)
    )
    return [ops.cast(dense, variable.dtype), *([ops.arange(variable.shape[0], dtype="int32")] if takes_rows else [])]
