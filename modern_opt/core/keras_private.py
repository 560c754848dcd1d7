"""Every use of a private Keras 3 name, behind public hooks.

Keras offers no public way to reorder clipping, to drive one optimizer from
another or to find the slots of a variable.
"""

import functools
import importlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import keras

from modern_opt.core.types import Tensor, Variable

ON_TENSORFLOW = keras.backend.backend() == "tensorflow"

# Slot name -> attribute. AdamW is a subclass of Adam.
_STOCK_SLOTS = {
    keras.optimizers.SGD: {"momentum": "momentums"},
    keras.optimizers.Lion: {"momentum": "_momentums"},
    keras.optimizers.Adagrad: {"accumulator": "_accumulators"},
    keras.optimizers.Adamax: {"momentum": "_m", "norm": "_u"},
    keras.optimizers.Ftrl: {"accumulator": "_accumulators", "linear": "_linears"},
    keras.optimizers.Nadam: {"momentum": "_momentums", "velocity": "_velocities"},
    keras.optimizers.Lamb: {"momentum": "_momentums", "velocity": "_velocities"},
    keras.optimizers.Adafactor: {"rows": "_r", "columns": "_c", "velocity": "_v"},
    keras.optimizers.Adam: {
        "momentum": "_momentums",
        "velocity": "_velocities",
        "velocity_hat": "_velocity_hats",
    },
    keras.optimizers.RMSprop: {
        "velocity": "_velocities",
        "momentum": "_momentums",
        "average_gradient": "_average_gradients",
    },
    keras.optimizers.Adadelta: {
        "accumulated_grad": "_accumulated_grads",
        "accumulated_delta_var": "_accumulated_delta_vars",
    },
}


class HookedOptimizer(keras.optimizers.Optimizer):
    """Routes a Keras step through `trains`, `clip` and `update`.

    Keras itself keeps doing loss scaling, gradient accumulation, constraints
    and moving averages around them.
    """

    counts_own_steps = False
    """Whether `iterations` must be this optimizer's own counter, even if it otherwise shows another's."""

    def trains(self, variable: Variable) -> bool:
        """Whether a step may change `variable` at all."""
        return True

    def clip(self, grads: list[Tensor], variables: list[Variable]) -> list[Tensor]:
        """Clip gradients that are already summed over replicas."""
        raise NotImplementedError

    def update(self, grads: list[Tensor], variables: list[Variable], learning_rate: Tensor) -> None:
        """Apply clipped gradients, weight decay included. Leaves the counter alone."""
        raise NotImplementedError

    def clip_and_update(self, grads: list[Tensor], variables: list[Variable], learning_rate: Tensor) -> None:
        """The whole step of the outermost optimizer."""
        self.update(self.clip(grads, variables), variables, learning_rate)

    def slots_of(self, variable: Variable) -> dict[str, Variable]:
        """The state that this optimizer keeps for `variable`, by name."""
        return {}

    def copy_slots(self) -> tuple[str, ...]:
        """The slots that take the value of their weight in step 0."""
        return ()

    def _filter_empty_gradients(self, grads: Any, variables: Any) -> Any:
        grads, variables = super()._filter_empty_gradients(grads, variables)
        kept = [i for i, variable in enumerate(variables) if self.trains(variable)]
        return [grads[i] for i in kept], [variables[i] for i in kept]

    def _backend_apply_gradients(self, grads: Any, variables: Any) -> None:
        # After the update, the moving average reads `iterations` to find its first step and those that overwrite.
        # By then a wrapper's inner counter has moved on, and it need not have started at zero.
        caller = self
        if self.use_ema:
            caller = _altered(self, counts_own_steps=True, _backend_update_step=self._backend_update_step)
        super(HookedOptimizer, caller)._backend_apply_gradients(grads, variables)

    def _clip_gradients(self, grads: Any) -> Any:
        return grads  # Keras would clip each replica's share on its own.

    def _apply_weight_decay(self, variables: Any) -> None:
        pass  # Part of `update`, which saves a pass over the weights.

    def _backend_update_step(self, grads: Any, variables: Any, learning_rate: Any) -> None:
        if ON_TENSORFLOW:
            summed = self._all_reduce_sum_gradients(zip(grads, variables, strict=True))
            grads = [gradient for gradient, _ in summed]
        self.clip_and_update(list(grads), variables, learning_rate)


class HookedLossScale(keras.optimizers.LossScaleOptimizer):
    """Calls a hook to unscale each gradient, and one after Keras has taken or skipped a step and adjusted the scale."""

    def unscale(self, gradient: Tensor) -> Tensor:
        raise NotImplementedError

    def after_good_step(self) -> None:
        raise NotImplementedError

    def after_overflow(self) -> None:
        raise NotImplementedError

    def _unscale_grads(self, grads: Sequence[Tensor | None], variables: Sequence[Variable]) -> list[Tensor | None]:
        return [
            g if g is None or self._overwrite_variable_with_gradient(variable) else self.unscale(g)
            for g, variable in zip(grads, variables, strict=True)
        ]

    def _stateful_handle_finite_grads(self, *args: object) -> None:
        super()._stateful_handle_finite_grads(*args)
        self.after_good_step()

    def _stateful_handle_non_finite_grads(self) -> None:
        super()._stateful_handle_non_finite_grads()
        self.after_overflow()

    def _stateless_handle_finite_grads(self, *args: object) -> tuple[list[Tensor], list[Tensor]]:
        return self._followed_by(self.after_good_step, *super()._stateless_handle_finite_grads(*args))

    def _stateless_handle_non_finite_grads(self, *args: object) -> tuple[list[Tensor], list[Tensor]]:
        return self._followed_by(self.after_overflow, *super()._stateless_handle_non_finite_grads(*args))

    def _followed_by(
        self, hook: Callable[[], None], weights: list[Tensor], state: list[Tensor]
    ) -> tuple[list[Tensor], list[Tensor]]:
        values = [*zip(self._trainable_variables, weights, strict=True), *zip(self.variables, state, strict=True)]
        with keras.StatelessScope(values) as scope:
            hook()
        return weights, [scope.get_current_value(variable) for variable in self.variables]


def copies_of_weights(optimizer: keras.Optimizer) -> list[tuple[Variable, Variable]]:
    """Each weight with each slot that starts as a copy of it. Those of an inner optimizer are left out."""
    names = optimizer.copy_slots() if isinstance(optimizer, HookedOptimizer) else ()
    names += ("ema",) if optimizer.use_ema else ()
    pairs = [(v, slots_of(optimizer, v)[name]) for name in names for v in optimizer._trainable_variables]
    return [(variable, slot) for variable, slot in pairs if slot is not None]


def assigns_in_place() -> bool:
    """False in `stateless_apply`, where an assignment must leave the variable's own array alone."""
    return not importlib.import_module("keras.src.backend.common.stateless_scope").in_stateless_scope()


def index_of(optimizer: Any, variable: Variable) -> int:
    """The position of `variable` in the list that `optimizer` was built on."""
    return int(optimizer._get_variable_index(variable))


def knows(optimizer: Any, variable: Variable) -> bool:
    return optimizer._var_key(variable) in optimizer._trainable_variables_indices


def counter_of(optimizer: Any) -> Variable:
    """The variable behind `iterations`, which may itself be a quotient."""
    return optimizer._iterations


def own_variables(optimizer: Any) -> list[Variable]:
    return list(optimizer._variables)


def decays_weight(optimizer: Any, variable: Variable) -> bool:
    return optimizer.weight_decay is not None and bool(optimizer._use_weight_decay(variable))


def slots_of(optimizer: Any, variable: Variable) -> dict[str, Variable]:
    """The slots that a stock optimizer, or one of ours, keeps for `variable`."""
    if isinstance(optimizer, keras.optimizers.LossScaleOptimizer):
        return slots_of(optimizer.inner_optimizer, variable)
    if not knows(optimizer, variable):
        return {}
    attributes = {"ema": "_model_variables_moving_average"}
    for stock_class, names in _STOCK_SLOTS.items():
        if isinstance(optimizer, stock_class):
            attributes |= names
    lists = {name: getattr(optimizer, attribute, []) for name, attribute in attributes.items()}
    slots = {name: found[index_of(optimizer, variable)] for name, found in lists.items() if found}
    if len(variable.shape) < 2:  # Adafactor pads its factor lists with scalars.
        slots = {name: slot for name, slot in slots.items() if name not in ("rows", "columns")}
    return slots | optimizer.slots_of(variable) if isinstance(optimizer, HookedOptimizer) else slots


def momentum_product_of(optimizer: Any) -> Variable | None:
    """Nadam's running product of momenta, for the stock class and ours."""
    return getattr(optimizer, "_u_product", getattr(optimizer, "momentum_product", None))


def shared_state(optimizer: Any) -> list[Variable]:
    """The variables, other than slots, that an update changes."""
    product = momentum_product_of(optimizer)
    inner = getattr(optimizer, "inner_optimizer", None)
    below = [] if inner is None else [counter_of(inner), *shared_state(inner)]
    return below if product is None else [product, *below]


def adopt_stock(optimizer: Any) -> None:
    """Prepare a stock optimizer to be driven with gradients that are already summed."""
    optimizer._all_reduce_sum_gradients = list


def show_averages(wrapper: Any, inner: Any) -> None:
    """`SwapEMAWeights` takes any wrapper for a LossScaleOptimizer, and looks for the averages inside it."""
    averages = wrapper._model_variables_moving_average
    shown = [averages[index_of(wrapper, variable)] for variable in inner._trainable_variables]
    vars(inner)["_model_variables_moving_average"] = shown  # An assignment would add them to its `variables`.


def clip_with_stock(optimizer: Any, grads: Sequence[Tensor]) -> list[Tensor]:
    return list(optimizer._clip_gradients(grads))


def _altered(optimizer: Any, **attributes: Any) -> Any:
    """A stand-in with the same variables, of which Keras's tracking knows nothing."""
    stand_in = object.__new__(type(optimizer))
    vars(stand_in).update(vars(optimizer), **attributes)
    return stand_in


def has_known_slots(optimizer: Any) -> bool:
    """False for a subclass, which may keep more, and for Adafactor, which pads its lists."""
    return type(optimizer) in {*_STOCK_SLOTS, keras.optimizers.AdamW} - {keras.optimizers.Adafactor}


def holding_only(optimizer: Any, slots: dict[str, Variable]) -> Any:
    """A stock optimizer whose `update_step` takes `slots` for those of any variable."""
    names = next(names for cls, names in _STOCK_SLOTS.items() if isinstance(optimizer, cls))
    lists = {attribute: [slots.get(name)] for name, attribute in names.items()}
    return _altered(optimizer, _get_variable_index=lambda variable: 0, **lists)


def stepping_with(optimizer: Any, update_step: Callable[..., None]) -> Any:
    """A stock optimizer that calls `update_step(gradient, variable, rate)` in place of its own."""
    return _altered(optimizer, update_step=update_step)


def update_with_stock(
    optimizer: Any, grads: Sequence[Tensor], variables: Sequence[Variable], learning_rate: Tensor
) -> None:
    optimizer._backend_update_step(grads, variables, learning_rate)


def replace_softmax(attention: keras.layers.MultiHeadAttention, cls: type[keras.layers.Softmax]) -> None:
    attention._softmax = cls(axis=attention._softmax.axis, dtype=attention.dtype_policy)


def attention_scores(attention: keras.layers.Attention, query: Tensor, key: Tensor) -> Tensor:
    return attention._calculate_scores(query=query, key=key)


@functools.cache
def _masking() -> ModuleType:
    """Imported late, so that a Keras which has moved it still opens every file that needs no mask."""
    try:
        return importlib.import_module("keras.src.backend.common.masking")
    except ImportError as error:
        raise ImportError(
            f"modern_opt does not know where Keras {keras.__version__} keeps masks. "
            "Upgrade keras-migrate-runtime, or install Keras 3.16."
        ) from error


def mask_of(tensor: Tensor) -> Tensor | None:
    """The Keras mask that travels with `tensor`."""
    return _masking().get_keras_mask(tensor)


def with_mask(tensor: Tensor, mask: Tensor | None) -> Tensor:
    _masking().set_keras_mask(tensor, mask)
    return tensor


def logits_of(tensor: Tensor) -> Tensor | None:
    """What a softmax or a sigmoid made `tensor` of, where the backend lets it keep that."""
    return getattr(tensor, "_keras_logits", None)


def with_logits(tensor: Tensor, logits: Tensor | None) -> Tensor:
    if logits is not None and hasattr(tensor, "__dict__"):
        tensor._keras_logits = logits
    return tensor


@contextmanager
def hiding_mask(tensor: Tensor) -> Iterator[None]:
    mask = mask_of(tensor)
    _masking().set_keras_mask(tensor, None)
    try:
        yield
    finally:
        _masking().set_keras_mask(tensor, mask)


@contextmanager
def keeping_the_phase(layer: keras.Layer) -> Iterator[None]:
    """Inside a call of `layer`: the `training` that further layers inherit is afterwards what it was before."""
    context = layer._get_call_context()
    before = context.get_value("training")
    try:
        yield
    finally:
        context.set_value("training", before)


def direction_of(metric: keras.metrics.Metric) -> str | None:
    """Whether "up" or "down" is better, for callbacks with `mode="auto"`."""
    return getattr(metric, "_direction", None)


def set_direction(metric: keras.metrics.Metric, direction: str) -> None:
    metric._direction = direction


@contextmanager
def output_losses_logged_with(model: keras.Model, y: object, y_pred: object, weight: Tensor | None) -> Iterator[None]:
    """Inside, the log of each output's loss gives a batch this weight. Keras takes its size, if tracing knows that."""
    losses = model._compile_loss
    if losses is not None and not losses.built:
        losses.build(y, y_pred)
    logs = list(losses.metrics) if losses is not None else []
    for log in logs:
        vars(log)["update_state"] = lambda value, sample_weight, log=log: type(log).update_state(log, value, weight)
    try:
        yield
    finally:
        for log in logs:
            del vars(log)["update_state"]
