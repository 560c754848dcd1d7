"""Optimizers that are written as one pure formula."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, ClassVar, TypeAlias

import keras
from keras import ops

from modern_opt.core import gradients, in_place
from modern_opt.core.base import Optimizer
from modern_opt.core.execution import for_each_variable, snapshot
from modern_opt.core.keras_private import ON_TENSORFLOW, decays_weight, index_of
from modern_opt.core.types import Kernel, Rate, Tensor, Variable

if ON_TENSORFLOW:
    from modern_opt.core import fast_path

Terms: TypeAlias = SimpleNamespace
"""The results of `step_terms` and `weight_terms`, as attributes, and `present`."""
Slots: TypeAlias = SimpleNamespace
"""The slots of one weight, as attributes. A rule assigns their new values."""


class RuleOptimizer(Optimizer):
    """An optimizer whose step is `rule`, a function of one weight and its slots.

    Because the rule touches no variable, this class can run it on a whole weight,
    on the rows of a sparse gradient, or compiled.

    Args:
        decay: Keras 2's rate decay: a step uses `learning_rate / (1 + decay * n)`
            after `n` steps. Unlike a schedule, it leaves the rate settable.
        sparse_rows: Treat embedding rows that are absent from the batch as the
            `tf.keras` class of the same name did. By default they take a step
            with a zero gradient.
        **kwargs: `clip_order`, and the arguments of `keras.optimizers.Optimizer`.
    """

    config_keys: ClassVar[tuple[str, ...]] = ("decay", "sparse_rows")
    rule_decays_weights: ClassVar[bool] = False
    """Whether `rule` gives `weight_decay` its own meaning, in place of Keras's."""

    def __init__(self, learning_rate: Rate, *, decay: float = 0.0, sparse_rows: bool = False, **kwargs: Any) -> None:
        super().__init__(learning_rate, **kwargs)
        self.decay = decay
        self.sparse_rows = sparse_rows

    def rule(self, c: Terms, w: Tensor, g: Tensor, slots: Slots) -> Tensor:
        """Return the new weight, and assign the new values of `slots`."""
        raise NotImplementedError

    def step_terms(self, rate: Tensor, t: Tensor) -> dict[str, Tensor]:
        """Scalars that all weights share in step `t`, which counts from 1."""
        return {}

    def weight_terms(self, variable: Variable) -> dict[str, Any]:
        """Python constants that depend on the weight, such as on its name."""
        return {}

    def skips_absent_rows(self) -> bool:
        """Whether rows absent from the batch keep their weights and slots."""
        return False

    def fused_kernel(self, c: Terms) -> Kernel | None:
        """The kernel of `fast_path` or `in_place` that equals `rule`, with its arguments."""
        return None

    def build(self, variables: Sequence[Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        self._weight_terms = [{"is_table": _is_table(variable)} | self.weight_terms(variable) for variable in variables]

    def update(self, grads: list[Tensor], variables: list[Variable], learning_rate: Tensor) -> None:
        if type(self).update_step is RuleOptimizer.update_step:
            self._update_together(grads, variables, learning_rate)
            return
        for gradient, variable in zip(grads, variables, strict=True):
            self.update_step(gradient, variable, learning_rate)

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        """The step of one weight, its decay included. A subclass may wrap it, at some cost in speed."""
        self._update_together([gradients.sum_repeated_rows(gradient)], [variable], learning_rate)

    def _update_together(self, grads: list[Tensor], variables: list[Variable], learning_rate: Tensor) -> None:
        dtypes = {keras.backend.standardize_dtype(variable.dtype) for variable in variables}
        terms = {dtype: self._shared_terms(learning_rate, dtype) for dtype in sorted(dtypes)}
        decays = {index_of(self, variable): decays_weight(self, variable) for variable in variables}
        run_rule = self._run_rule
        if ON_TENSORFLOW:
            run_rule = fast_path.accelerate(run_rule, self._fused_kernel, variables)
        elif keras.backend.backend() == "torch":
            run_rule = in_place.accelerate(run_rule, self._fused_kernel)

        def step(variable: Variable, gradient: Tensor, terms: dict[str, Any]) -> None:
            shared = terms[keras.backend.standardize_dtype(variable.dtype)]
            index = index_of(self, variable)
            own = {"decays": decays[index], **self._weight_terms[index]}
            self._step_variable(run_rule, shared | own, variable, gradient)

        for_each_variable(step, variables, grads, terms)

    def _shared_terms(self, learning_rate: Tensor, dtype: str) -> dict[str, Tensor]:
        base_rate = ops.cast(snapshot(learning_rate), dtype)
        done = ops.cast(self.iterations, dtype)
        rate = base_rate / (1 + self.decay * done) if self.decay else base_rate
        decay = self.weight_decay(self.iterations) if callable(self.weight_decay) else self.weight_decay
        terms = {"base_rate": base_rate, "rate": rate, "weight_decay": _scalar(0.0 if decay is None else decay, dtype)}
        return terms | self.step_terms(rate, done + 1)

    def _step_variable(self, run_rule: Any, terms: dict[str, Any], variable: Variable, gradient: Tensor) -> None:
        slots = self.slots_of(variable)
        sparse = gradients.is_sparse(gradient)
        if sparse and self.skips_absent_rows() and not self._keras_decays(terms):
            fast_path.on_rows(self._evaluate, terms, variable, gradient, slots)
            return
        if self.sparse_rows and (sparse or terms["is_table"]):
            terms = terms | {"present": gradients.rows_present(gradient, variable.shape)}
        gradient = ops.cast(gradients.to_dense(gradient, variable.shape), variable.dtype)
        run_rule(terms, variable, gradient, slots)

    def _keras_decays(self, terms: dict[str, Any]) -> bool:
        return bool(terms["decays"]) and not self.rule_decays_weights

    def _fused_kernel(self, terms: dict[str, Any]) -> Kernel | None:
        # A subclass with a rule of its own has no use for the kernel that it inherits.
        nearest = next(vars(cls) for cls in type(self).__mro__ if {"rule", "fused_kernel"} & vars(cls).keys())
        if "fused_kernel" not in nearest or "present" in terms or self._keras_decays(terms):
            return None
        return self.fused_kernel(Terms(**terms))

    def _evaluate(
        self, terms: dict[str, Any], w: Tensor, g: Tensor, old: dict[str, Tensor]
    ) -> tuple[Tensor, dict[str, Tensor]]:
        present = terms.get("present")
        c = Terms(**terms | {"present": 1.0 if present is None else ops.cast(present, w.dtype)})
        if self._keras_decays(terms):
            w = w - w * c.weight_decay * c.base_rate
        slots = Slots(**old)
        new_w, new = self.rule(c, w, g, slots), vars(slots)
        if present is not None and self.skips_absent_rows():
            new_w = ops.where(present, new_w, w)
            new = {name: ops.where(present, value, old[name]) for name, value in new.items()}
        return new_w, new

    def _run_rule(
        self, terms: dict[str, Any], variable: Variable, gradient: Tensor, slots: dict[str, Variable]
    ) -> None:
        old = {name: ops.convert_to_tensor(slot) for name, slot in slots.items()}
        new_w, new = self._evaluate(terms, ops.convert_to_tensor(variable), gradient, old)
        for name, slot in slots.items():
            self.assign(slot, new[name])
        self.assign(variable, new_w)


def _is_table(variable: Variable) -> bool:
    """Whether TensorFlow would give it a sparse gradient. A penalty reaches every row."""
    return variable.name == "embeddings" and getattr(variable, "regularizer", None) is None


def _scalar(value: Any, dtype: str) -> Tensor:
    return ops.cast(value, dtype) if ops.is_tensor(value) else ops.convert_to_tensor(value, dtype)


def bias_correction(beta: float, t: Tensor) -> Tensor:
    """`1 - beta ** t`, the share of an average that its zero start no longer takes."""
    return 1 - ops.power(_scalar(beta, keras.backend.standardize_dtype(t.dtype)), t)
