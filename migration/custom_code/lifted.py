"""Any `get_updates` optimizer as a Keras 3 optimizer."""

import contextvars
import copy
import json
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tf_keras

from legacy_opt import tf_private
from legacy_opt.errors import MigrationError, first_line
from legacy_opt.files.expressions.nodes import UntranslatableError
from legacy_opt.files.findings import Findings, Problem
from legacy_opt.files.source import Source
from legacy_opt.files.training.optimizer_spec import OptimizerSpec
from legacy_opt.files.weights.weight import Weight
from legacy_opt.graph.tracing import TracedStep, applies_gradients, counters_of, listed_by, rate_of
from legacy_opt.loading import optimizers as old_optimizers
from legacy_opt.loading.user_code import is_an_optimizer
from legacy_opt.optimizers import lookup
from migration import keras_private
from migration.custom_code import hosted
from migration.rules import hosting
from migration.translating.optimizers import translate_step
from modern_opt.core import keras_private as optimizer_private
from modern_opt.core import names
from modern_opt.translated import TranslatedOptimizer


@dataclass
class Lifted:
    """The old optimizer inside a lifted one.

    Attributes:
        sample: An instance that takes no step. The one that does is made while `step` is traced.
        names: Pairs of a path's end and the name that it knows that weight by, in the order in which it had them.
        params: The variables that it trains, in its order.
        obstacle: Why its step is not translated.
    """

    make: Callable[[], Any]
    sample: Any
    names: list[list[str]]
    translates: bool
    step: TracedStep | None = None
    params: list[keras.Variable] = field(default_factory=list)
    obstacle: str | None = None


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
class LiftedOptimizer(TranslatedOptimizer):
    """Traces the old optimizer's step once, and runs that on Keras 3's gradients.

    All variables that the step uses are this optimizer's, so they are saved,
    whether or not the old one listed them. Make one with `migration.lift`.

    Only the weights tell what the step is. If it can then be translated, this object turns into a plain
    `TranslatedOptimizer`, so that a saved file does not name this class.

    Args:
        make_optimizer: Returns the old optimizer.
        old_names: See `Lifted.names`.
        translates: False keeps it hosted.
        **kwargs: The arguments of `keras.optimizers.Optimizer`.
    """

    def __init__(
        self,
        make_optimizer: Callable[[], Any],
        old_names: Sequence[Sequence[str]] = (),
        translates: bool = False,
        **kwargs: Any,
    ) -> None:
        sample = make_optimizer()
        if not is_an_optimizer(sample):
            raise MigrationError(
                f"{type(sample).__name__} has no get_updates and no apply_gradients, so it has no step to lift.",
                "One that replaces the model's training function in Python runs under `legacy_opt.graph_mode()`.",
            )
        rate = rate_of(sample)
        rate = float(tf_private.backend.get_value(rate)) if isinstance(rate, tf.Variable | float | int) else 0.0
        super().__init__("", **{"learning_rate": rate, "name": type(sample).__name__.strip("_"), **kwargs})
        if applies_gradients(sample):
            make_optimizer = _eagerly(make_optimizer)
        self._old = hosted.Untracked(Lifted(make_optimizer, sample, list(map(list, old_names)), translates))

    @property
    def old_optimizer(self) -> Any:
        step = self._old.value.step
        return step.optimizer if step else self._old.value.sample

    @property
    def step(self) -> TracedStep:
        assert self._old.value.step is not None, "The optimizer is not built."
        return self._old.value.step

    @property
    def obstacle(self) -> str | None:
        return self._old.value.obstacle

    @property
    def unsaved_names(self) -> list[str]:
        return [variable.name for variable in self.step.unsaved]

    @property
    def counters(self) -> list[tf.Variable]:
        return counters_of(self.old_optimizer)

    @property
    def slots(self) -> list[tf.Variable]:
        return [variable for variable in listed_by(self.old_optimizer) if variable.shape.rank]

    def _in_old_order(self, variables: Sequence[Any]) -> list[tuple[int, str]]:
        """The place of each variable, and its old name."""
        known = {f"/{tail}:0": (place, name) for place, (tail, name) in enumerate(self._old.value.names)}

        def lookup(variable: Any) -> tuple[int, str]:
            path = names.searchable_name(variable)
            tails = (path[start:] for start, char in enumerate(path) if char == "/")
            return next((known[tail] for tail in tails if tail in known), (len(known), old_name(variable)))

        found = list(map(lookup, variables))
        return [(place, found[place][1]) for place in sorted(range(len(found)), key=lambda place: found[place][0])]

    def build(self, variables: Sequence[Any], restore: Callable[[TracedStep], None] | None = None) -> None:
        """`restore` fills the old optimizer's state."""
        if self.built:
            return
        old, pairs = self._old.value, self._in_old_order(variables)
        old.params = [variables[place] for place, _ in pairs]
        step = old.step = _outside_any_strategy(lambda: self._trace([name for _, name in pairs]))
        if step.rates and rate_of(old.sample) is None and isinstance(self.learning_rate, keras.Variable):
            with tf.init_scope():  # Only the step shows the rate of one that it wraps.
                self.learning_rate.assign(self.learning_rate.numpy() or step.rates[0].numpy())
        # A conversion's check would show a sparse gradient that no weight's name gives away.
        may_get_rows = any(step.takes_rows) or (optimizer_private.ON_TENSORFLOW and restore is None)
        try:
            order = np.argsort([place for place, _ in pairs]).tolist()
            with tf.init_scope():
                translation = translate_step(step, order, may_get_rows=may_get_rows) if old.translates else None
        except UntranslatableError as error:
            translation, old.obstacle = None, hosting.stays_hosted(f"The optimizer {self.name}", str(error))
        if restore:
            restore(step)
        if translation is None:
            self._host(variables)
            return
        self.__class__, self.translation = TranslatedOptimizer, json.dumps(translation, separators=(",", ":"))
        self.build(variables)
        with tf.init_scope():
            for variable, native in zip(
                self.variables[len(self.variables) - len(step.state) :], step.state, strict=True
            ):
                variable.assign(native.numpy().astype(variable.dtype))
        del self._old

    def _trace(self, old_names: Sequence[str]) -> TracedStep:
        with tf.init_scope():
            natives = [_native(variable) for variable in self._old.value.params]
            # Keras applies the constraints, after the step.
            aliases = list(map(tf_private.old_style_alias, natives, old_names))
            try:
                return TracedStep(self._old.value.make, aliases)
            except MigrationError:
                raise
            except Exception as error:  # The user's code can raise anything.
                raise MigrationError(
                    f"The step of {self.name} cannot be traced: {type(error).__name__}: {first_line(error)}",
                    "It may still run under `legacy_opt.graph_mode()`.",
                ) from error

    def _host(self, variables: Sequence[keras.Variable]) -> None:
        hosted.active_code(self._old.value.obstacle or "")
        if tf.distribute.has_strategy():
            raise MigrationError(
                f"A hosted optimizer runs on one device. {self._old.value.obstacle or ''}".strip(),
                "Port it to `modern_opt.RuleOptimizer` to distribute it.",
            )
        super(TranslatedOptimizer, self).build(variables)
        with tf.init_scope():
            for index, native in enumerate(self.step.state):
                keras_private.share_storage(self, native, f"state_{index}", trainable=False)

    def take_loss(self, *, is_needed: bool) -> tf.Tensor:
        try:
            return super().take_loss(is_needed=is_needed)
        except ValueError as error:
            raise MigrationError(str(error)) from None

    def update(self, grads: Any, variables: Any, learning_rate: Any) -> None:
        step, loss = self.step, self.take_loss(is_needed=self.step.reads_loss)
        self.decay_weights(variables, learning_rate)
        given = {optimizer_private.index_of(self, variable): g for g, variable in zip(grads, variables, strict=True)}
        ordered = [given.get(optimizer_private.index_of(self, param)) for param in self._old.value.params]
        for rate in step.rates:
            rate.assign(tf.cast(learning_rate, rate.dtype))
        pairs = zip(self._old.value.params, ordered, strict=True)
        frozen = [(param, tf.identity(param.value)) for param, g in pairs if g is None and not param.trainable]
        step(ordered, loss)
        for param, value in frozen:  # `get_updates` moves each weight that it was traced on.
            param.assign(value)
        if step.rates and isinstance(self.learning_rate, keras.Variable):  # Some optimizers adapt their own rate.
            self.learning_rate.assign(tf.cast(step.rates[0], self.learning_rate.dtype))

    def get_config(self) -> dict[str, Any]:
        saved = lookup.serialize(self.old_optimizer) | {"defined_in": type(self.old_optimizer).__module__}
        old = json.dumps(saved, default=_as_plain)
        config = super(TranslatedOptimizer, self).get_config() | {"saved": old, "old_names": self._old.value.names}
        return config if self.built else config | {"translates": self._old.value.translates}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> "LiftedOptimizer":
        config = dict(config)
        saved = json.loads(config.pop("saved"))
        return cls(_factory(saved), **keras.saving.deserialize_keras_object(config, custom_objects))


def _native(variable: keras.Variable | tf.Variable) -> tf.Variable:
    """Its own storage, which a hosted step needs. On another backend, or across devices, a copy."""
    storage = variable.value if isinstance(variable, keras.Variable) else variable
    if isinstance(storage, tf.Variable) and not isinstance(storage, tf.distribute.DistributedValues):
        return storage
    return tf.Variable(keras.ops.convert_to_numpy(variable))


def _outside_any_strategy(trace: Callable[[], TracedStep]) -> TracedStep:
    """A strategy's scope belongs to one thread."""
    if not tf.distribute.has_strategy():
        return trace()
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(contextvars.copy_context().run, trace).result()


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
    code, name = hosted.code_in_use(), saved["class_name"]
    cls = code.find(name) if code.supplied.has(name) else _defined_class(name, saved.get("defined_in"))

    def make() -> Any:
        with tf_keras.utils.custom_object_scope(code.objects):
            return cls.from_config(copy.deepcopy(saved["config"]))

    return make


def lift(old: Any, *, translates: bool, **kwargs: Any) -> keras.Optimizer:
    is_factory = isinstance(old, type) or (callable(old) and not is_an_optimizer(old))
    if not is_factory and not tf.executing_eagerly():  # Its variables belong to a session.
        cls, config = type(old), old.get_config()
        old, is_factory = lambda: cls.from_config(copy.deepcopy(config)), True
    with tf_private.outside_graph_mode():
        return LiftedOptimizer(old if is_factory else lambda: old, translates=translates, **kwargs)


def lift_saved(
    spec: OptimizerSpec,
    source: Source,
    paths: Mapping[Weight, str],
    variables: Sequence[keras.Variable],
    *,
    translates: bool,
) -> keras.Optimizer:
    """The file's optimizer, from the user's code, with its saved state.

    Args:
        spec: The optimizer.
        source: The file.
        paths: For each weight that it trains, in its order, the end of the new path.
        variables: All trainable variables of the new model.
        translates: False keeps it hosted.
    """
    code, state = hosted.code_in_use(), source.state

    def restore(step: TracedStep) -> None:
        old, params = step.optimizer, step.params
        if state.slots or applies_gradients(old):
            old_optimizers.restore(old, spec, state, dict(zip(paths, params, strict=True)), params)
        else:
            old_optimizers.restore_listed(old, state)

    old_names = [(path, weight.name) for weight, path in paths.items()]
    optimizer = LiftedOptimizer(lambda: old_optimizers.create(spec, source.origin, code), old_names, translates)
    optimizer.build(variables, restore)
    optimizer_private.counter_of(optimizer).assign(state.steps or 0)
    return optimizer


def report(optimizer: keras.Optimizer | None, findings: Findings) -> None:
    """What only the trace of the user's own optimizer shows: whether it is translated, and what it never saved."""
    if not (isinstance(optimizer, TranslatedOptimizer) and optimizer.built):
        return
    if not isinstance(optimizer, LiftedOptimizer):
        findings.withdraw(hosting.LIFTED_OPTIMIZER)
        hosting.note_translated(findings, optimizer.name)
    elif optimizer.obstacle:
        findings.note(optimizer.obstacle)
    if unsaved := optimizer.unsaved_names:
        listing = ", ".join(unsaved if len(unsaved) <= 3 else [*unsaved[:3], "..."])
        cause = f"{optimizer.name} never saved {len(unsaved)} of its variables ({listing}), so they restart."
        findings.gap(Problem(cause, "From now on they are saved."))
