"""Any `get_updates` optimizer as a Keras 3 optimizer."""

import copy
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tf_keras

from legacy_opt import tf_private
from legacy_opt.errors import MigrationError, first_line
from legacy_opt.files.findings import Problem
from legacy_opt.files.source import Source
from legacy_opt.files.training.optimizer_spec import OptimizerSpec
from legacy_opt.files.weights.weight import Weight
from legacy_opt.graph.tracing import TracedStep, applies_gradients, rate_of
from legacy_opt.loading import optimizers as old_optimizers
from legacy_opt.loading.user_code import is_an_optimizer
from legacy_opt.optimizers import lookup
from migration import keras_private
from migration.custom_code import hosted
from modern_opt.core import keras_private as optimizer_private
from modern_opt.core import names


@dataclass
class _Lifted:
    """The old optimizer inside a lifted one.

    Attributes:
        sample: An instance that takes no step. The one that does is made while `step` is traced.
        params: The variables that it trains, in its order.
        loss: The loss of the coming step.
    """

    make: Callable[[], Any]
    sample: Any
    step: TracedStep | None = None
    params: list[keras.Variable] = field(default_factory=list)
    loss: tf.Tensor | None = None


def old_name(variable: Any) -> str:
    """`dense/kernel:0` for the path `model/dense/kernel`. TensorFlow 1 had no scope for cells."""
    parts = [part for part in names.searchable_name(variable)[1:].split("/") if not part.endswith("_cell")]
    is_directed = len(parts) > 2 and parts[-2].startswith(("forward_", "backward_"))
    return "/".join(parts[-3 if is_directed else -2 :])


def _eagerly(make: Callable[[], object]) -> Callable[[], object]:
    """One that applies gradients is traced in several graphs, so its constructor must run in none of them."""

    def make_outside() -> object:
        with tf.init_scope():
            return make()

    return make_outside


@hosted.register
class LiftedOptimizer(keras.optimizers.Optimizer):
    """Traces the old optimizer's step once, and runs that on Keras 3's gradients.

    All variables that the step uses are this optimizer's, so they are saved,
    whether or not the old one listed them. Make one with `migration.lift`.

    Args:
        make_optimizer: Returns the old optimizer.
        old_names: Pairs of a path's end and the name that the old optimizer knows
            that weight by, in the order in which it had the weights.
        **kwargs: The arguments of `keras.optimizers.Optimizer`.
    """

    def __init__(
        self, make_optimizer: Callable[[], Any], old_names: Sequence[Sequence[str]] = (), **kwargs: Any
    ) -> None:
        hosted.active_code()
        sample = make_optimizer()
        if not is_an_optimizer(sample):
            raise MigrationError(
                f"{type(sample).__name__} has no get_updates and no apply_gradients, so it has no step to lift.",
                "One that replaces the model's training function in Python runs under `legacy_opt.graph_mode()`.",
            )
        rate = rate_of(sample)
        rate = float(tf_private.backend.get_value(rate)) if isinstance(rate, tf.Variable | float | int) else 0.0
        super().__init__(**{"learning_rate": rate, "name": type(sample).__name__.strip("_"), **kwargs})
        if applies_gradients(sample):
            make_optimizer = _eagerly(make_optimizer)
        self._old = hosted.Untracked(_Lifted(make_optimizer, sample))
        self.old_names = json.dumps([list(pair) for pair in old_names])

    @property
    def old_optimizer(self) -> Any:
        step = self._old.value.step
        return step.optimizer if step else self._old.value.sample

    @property
    def step(self) -> TracedStep:
        assert self._old.value.step is not None, "The optimizer is not built."
        return self._old.value.step

    def _in_old_order(self, variables: Sequence[Any]) -> list[tuple[Any, str]]:
        known = {f"/{tail}:0": (place, name) for place, (tail, name) in enumerate(json.loads(self.old_names))}

        def lookup(variable: Any) -> tuple[int, str]:
            path = names.searchable_name(variable)
            tails = (path[start:] for start, char in enumerate(path) if char == "/")
            return next((known[tail] for tail in tails if tail in known), (len(known), old_name(variable)))

        return [
            (variable, lookup(variable)[1]) for variable in sorted(variables, key=lambda variable: lookup(variable)[0])
        ]

    def build(self, variables: Sequence[Any]) -> None:
        if self.built:
            return
        if tf.distribute.has_strategy():
            raise MigrationError(
                "A lifted optimizer runs on one device.", "Port it to `modern_opt.RuleOptimizer` to distribute it."
            )
        super().build(variables)
        pairs = self._in_old_order(variables)
        self._old.value.params = [variable for variable, _ in pairs]
        with tf.init_scope():
            # Keras applies the constraints, after the step.
            aliases = [
                tf_private.old_style_alias(v.value if isinstance(v, keras.Variable) else v, name) for v, name in pairs
            ]
            try:
                step = self._old.value.step = TracedStep(self._old.value.make, aliases)
            except MigrationError:
                raise
            except Exception as error:  # The user's code can raise anything.
                raise MigrationError(
                    f"The step of {self.name} cannot be traced: {type(error).__name__}: {first_line(error)}",
                    "It may still run under `legacy_opt.graph_mode()`.",
                ) from error
            for index, native in enumerate(step.state):
                keras_private.share_storage(self, native, f"state_{index}", trainable=False)

    def scale_loss(self, loss: Any) -> Any:
        """Keras calls this before each step, which is how an optimizer that reads the loss gets it."""
        self._old.value.loss = loss
        return super().scale_loss(loss)

    def _backend_update_step(self, grads: Any, variables: Any, learning_rate: Any) -> None:
        step, loss = self.step, self._old.value.loss
        self._old.value.loss = None
        if step.reads_loss and loss is None:
            raise MigrationError(
                f"{self.name} reads the loss.", "Call `optimizer.scale_loss(loss)` before each step, as `fit` does."
            )
        given = {optimizer_private.index_of(self, variable): g for g, variable in zip(grads, variables, strict=True)}
        ordered = [given.get(optimizer_private.index_of(self, param)) for param in self._old.value.params]
        for rate in step.rates:
            rate.assign(tf.cast(learning_rate, rate.dtype))
        step(ordered, 0.0 if loss is None else loss)
        if step.rates and isinstance(self.learning_rate, keras.Variable):  # Some optimizers adapt their own rate.
            self.learning_rate.assign(tf.cast(step.rates[0], self.learning_rate.dtype))

    def get_config(self) -> dict[str, Any]:
        saved = lookup.serialize(self.old_optimizer) | {"defined_in": type(self.old_optimizer).__module__}
        old = json.dumps(saved, default=_as_plain)
        return {**super().get_config(), "saved": old, "old_names": json.loads(self.old_names)}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> "LiftedOptimizer":
        config = dict(config)
        saved = json.loads(config.pop("saved"))
        return cls(_factory(saved), **keras.saving.deserialize_keras_object(config, custom_objects))


def _as_plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray) or tf.is_tensor(value):
        return np.asarray(value).tolist()
    raise MigrationError(
        f"The optimizer's config holds a {type(value).__name__}, which cannot be saved.",
        "Make its get_config return plain values.",
    )


def _defined_class(name: str, module: str | None) -> Any:
    """The one class of this name that the program has defined itself. `module` is never imported."""
    found = [cls for cls in lookup.subclasses_of(object) if cls.__name__ == name and cls.__module__ == module]
    if len(found) == 1 and is_an_optimizer(found[0]):
        return found[0]
    try:
        return lookup.find_class(name)
    except MigrationError:
        raise hosted.missing_code(f"the optimizer {name}") from None


def _factory(saved: dict[str, Any]) -> Callable[[], Any]:
    code, name = hosted.active_code(), saved["class_name"]
    cls = code.find(name) if code.supplied.has(name) else _defined_class(name, saved.get("defined_in"))

    def make() -> Any:
        with tf_keras.utils.custom_object_scope(code.objects):
            return cls.from_config(copy.deepcopy(saved["config"]))

    return make


def lift(old: Any, **kwargs: Any) -> LiftedOptimizer:
    is_factory = isinstance(old, type) or (callable(old) and not is_an_optimizer(old))
    if not is_factory and not tf.executing_eagerly():  # Its variables belong to a session.
        cls, config = type(old), old.get_config()
        old, is_factory = lambda: cls.from_config(copy.deepcopy(config)), True
    with tf_private.outside_graph_mode():
        return LiftedOptimizer(old if is_factory else lambda: old, **kwargs)


def lift_saved(
    spec: OptimizerSpec, source: Source, paths: Mapping[Weight, str], variables: Sequence[keras.Variable]
) -> LiftedOptimizer:
    """The file's optimizer, from the user's code, with its saved state.

    Args:
        spec: The optimizer.
        source: The file.
        paths: For each weight that it trains, in its order, the end of the new path.
        variables: All trainable variables of the new model.
    """
    code, state = hosted.active_code(), source.state
    old_names = [(path, weight.name) for weight, path in paths.items()]
    optimizer = LiftedOptimizer(lambda: old_optimizers.create(spec, source.origin, code), old_names)
    optimizer.build(variables)
    old, params = optimizer.old_optimizer, optimizer.step.params
    if state.slots or applies_gradients(old):
        old_optimizers.restore(old, spec, state, dict(zip(paths, params, strict=True)), params)
    else:
        old_optimizers.restore_listed(old, state)
    optimizer_private.counter_of(optimizer).assign(state.steps or 0)
    return optimizer


def unsaved_state(optimizer: keras.Optimizer | None) -> Problem | None:
    """The gap for a lifted optimizer whose old class left state out of its `weights`. Only its trace shows that."""
    if not (isinstance(optimizer, LiftedOptimizer) and optimizer.built and optimizer.step.unsaved):
        return None
    names = [variable.name for variable in optimizer.step.unsaved]
    listing = ", ".join(names if len(names) <= 3 else [*names[:3], "..."])
    name = type(optimizer.old_optimizer).__name__
    return Problem(
        f"{name} never saved {len(names)} of its variables ({listing}), so they restart.", "From now on they are saved."
    )
