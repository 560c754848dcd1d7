"""Runs the user's code until its model is there."""

import builtins
import inspect
import traceback
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

import tensorflow as tf
import tf_keras

from legacy_opt import running_release, tf_private
from legacy_opt.errors import MigrationError, first_line
from legacy_opt.files.origin import Mode, Origin
from legacy_opt.loading import derived_tensors, frozen_models
from legacy_opt.loading.host_settings import settings_now, undoing_changes
from legacy_opt.loading.optimizers import by_name
from legacy_opt.loading.user_code import is_a_model
from legacy_opt.old_code.builders.restraints import restrained
from legacy_opt.old_code.builders.target import Target
from legacy_opt.old_code.era import Era
from legacy_opt.old_code.importer import Importer, outermost

WRITE_A_BUILDER = """Copy the lines that make the model into a file of their own, and pass --build builder.py:build
    # builder.py, after your imports
    def build():
        model = ...  # with numbers in place of any that come from your data
        return model"""


@dataclass
class Made:
    """What one run gave.

    Attributes:
        compiled: The arguments of `compile`, which did not run.
        sample: The data that the script was about to train on.
        modules: The user's, with the script.
        changed_settings: Whether it changed a global setting of Keras, such as the data format.
        epsilon: What it set the backend's epsilon to, if that is not the default.
        phases: What it gave to `K.set_learning_phase`.
        late_settings: The layers to which it assigned a setting after their call, each with its name.
        mode: The mode that it would have put TensorFlow into.
    """

    model: tf_keras.Model
    compiled: dict[str, object] | None
    sample: object
    modules: list[ModuleType] = field(default_factory=list)
    changed_settings: bool = False
    epsilon: float | None = None
    phases: set[int] = field(default_factory=set)
    late_settings: dict[tf_keras.layers.Layer, str] = field(default_factory=dict)
    mode: Mode = Mode.USUAL


class _Stop(BaseException):
    """Not an `Exception`, which scripts catch."""


class _Run:
    def __init__(self, target: Target, era: Era, origin: Origin) -> None:
        self._target, self._origin, self._is_variable = target, origin, target.is_variable
        path = target.path and target.path.resolve()
        top = outermost(path) if path else None
        self._importer = Importer(era, [path.parent, top.parent] if path and top else [], reuses_modules=False)
        # Its builtins are a copy, which `restrained` would not reach.
        self._importer.builtins["open"] = lambda *args, **kwargs: builtins.open(*args, **kwargs)  # noqa: SIM115
        self._script = ModuleType("__main__" if self._is_variable else path.stem if path else "applications")
        vars(self._script).update(__builtins__=self._importer.builtins, __file__=str(path))
        if path and top and top != path:
            self._script.__package__ = ".".join(path.parent.relative_to(top.parent).parts)
        self._code = target.compiled(tf1=era.is_tf1)
        self._compiled: dict[int, tuple[dict[str, object], list[tuple[tf_keras.layers.Layer, bool]]]] = {}
        self._found: tuple[tf_keras.Model, object] | None = None
        self._stopped_at: str | None = None
        self._is_calling = False
        self._mode = Mode.USUAL
        self._phases: set[int] = set()
        self._late_settings: dict[tf_keras.layers.Layer, str] = {}
        self._losses: list[tf.Tensor] = []

    def _modules(self) -> list[ModuleType]:
        return [*(module for name, module in self._importer.modules.items() if name != "sys"), self._script]

    def is_users(self, file: str) -> bool:
        known = {code.co_filename for code in self._code} | {vars(module).get("__file__") for module in self._modules()}
        return file in known

    def _scopes(self) -> Iterator[Mapping[str, object]]:
        """The variables of the user's functions that are running, the innermost first, and then the script's."""
        frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
        yield from (frame.f_locals for frame in frames if self.is_users(frame.f_code.co_filename))
        yield vars(self._script)

    def _variable(self) -> tf_keras.Model | None:
        for names in self._scopes() if self._is_variable else ():
            try:
                if is_a_model(value := self._target.value_in(names)):
                    return value
            except (LookupError, AttributeError, TypeError):  # It has no value there, or not yet.
                continue
        return None

    def stop(self, doing: str, trained: object = None, sample: object = None) -> None:
        if self._stopped_at is None:  # A bare `except` may have let the script go on.
            self._stopped_at = f"{self._place(traceback.extract_stack())} {doing}"
            if model := self._variable():
                self._found = model, sample if trained is model else None
            elif self._is_calling and is_a_model(trained):
                self._found = trained, sample
        raise _Stop

    def loading(self, into: object) -> None:
        """Loading into another model, such as a pretrained base, is left out: the stored weights replace those."""
        if (model := self._variable()) and (into is model or not is_a_model(into)):
            self.stop("loads weights")

    def compiling(self, model: tf_keras.Model, arguments: dict[str, object]) -> None:
        if isinstance(name := arguments["optimizer"], str):
            arguments["optimizer"] = by_name(name, self._origin)
        for key in arguments.keys() & {"loss", "metrics", "weighted_metrics"}:
            arguments[key] = tf.nest.map_structure(self._as_registered, arguments[key])
        vars(model).update(optimizer=arguments["optimizer"], loss=arguments.get("loss"))  # Scripts read them.
        self._compiled[id(model)] = arguments, [(layer, layer.trainable) for layer in tf_private.all_layers(model)]

    def _as_registered(self, value: object) -> object:
        return self._importer.registered.get(value, value) if isinstance(value, str) else value

    def switching(self, mode: Mode) -> None:
        if (self._mode, mode) != (Mode.WITHOUT_V2, Mode.GRAPH):  # The one includes the other.
            self._mode = mode

    def fixing_phase(self, value: int) -> None:
        self._phases.add(value)

    def adding_loss(self, loss: tf.Tensor) -> None:
        self._losses.append(loss)

    def setting_late(self, layer: tf_keras.layers.Layer, key: str) -> None:
        self._late_settings[layer] = key

    def _add_losses(self, model: tf_keras.Model) -> None:
        """A model counted those that its own inputs lead to."""
        inputs = set(map(id, model.inputs or ()))
        for loss in self._losses:
            if set(map(id, tf_private.source_inputs(loss))) <= inputs:
                model.add_loss(loss)

    def _place(self, frames: traceback.StackSummary) -> str:
        own = [frame for frame in frames if self.is_users(frame.filename)]
        return f"{Path(own[-1].filename).name}, line {own[-1].lineno}," if own and self._target.path else "it"

    def _refusal(self, what: str) -> MigrationError:
        remedy = WRITE_A_BUILDER if self._target.path else "Check its name and its arguments."
        return MigrationError(f"--build {self._target.text} gave no model: {what}", remedy)

    def _execute(self) -> None:
        try:
            for code in self._code:
                exec(code, vars(self._script))
        except _Stop:
            pass  # What it has defined by now must do.

    def _call(self) -> object:
        if self._target.root not in vars(self._script):
            raise self._refusal(
                f"{self._stopped_at} before that is defined." if self._stopped_at else "the file has no such name."
            )
        self._stopped_at, self._is_calling = None, True
        try:
            value = self._target.value_in(vars(self._script))
            return value() if callable(value) and not is_a_model(value) else value
        except _Stop:
            if self._found:  # A function that goes on to train its model.
                return self._found[0]
            raise self._refusal(
                f"{self._stopped_at} before it returns. Name the variable that holds the model, or:"
            ) from None

    def _model(self) -> tuple[tf_keras.Model, object]:
        self._execute()
        if self._found:
            return self._found
        if self._is_variable and self._stopped_at:
            raise self._refusal(f"{self._stopped_at} before `{self._target.name}` is a model, and was stopped there.")
        value = self._call()
        if isinstance(value, list | tuple) and any(map(is_a_model, value)):
            call = self._target.text if self._target.text.endswith(")") else f"{self._target.text}()"
            choices = " or ".join(f'"{call}[{index}]"' for index, item in enumerate(value) if is_a_model(item))
            raise MigrationError(f"--build {self._target.text} gives several things.", f"Pick one: --build {choices}")
        if not is_a_model(value):
            raise self._refusal(f"it gives a {type(value).__name__}.")
        return self._found or (value, None)

    def made(self) -> Made:
        with undoing_changes(), running_release.running_as(self._origin), restrained(self, str(self._target.path)):
            before, epsilon = settings_now(), tf_keras.backend.epsilon()
            try:
                with (
                    tf_private.finding_objects_in(self._importer.registered),
                    derived_tensors.building_as(self._origin),
                ):
                    model, sample = self._model()
            except MigrationError:
                raise
            except (Exception, SystemExit) as error:  # The user's code can raise anything.
                if self._found is None:
                    where = self._place(traceback.extract_tb(error.__traceback__))
                    raise self._refusal(f"{where} raised {type(error).__name__}: {first_line(error)}") from error
                model, sample = self._found
            self._add_losses(model)
            changed, own_epsilon = settings_now() != before, tf_keras.backend.epsilon()
        arguments, flags = self._compiled.get(id(model), (None, []))
        arguments = arguments and arguments | {"optimizer": model.optimizer}  # The code may have assigned another.
        for layer, was_trainable in flags:  # A model trains what was trainable when it was compiled.
            tf_private.set_trainable_alone(layer, was_trainable)
        frozen_models.thaw_outside_frozen_models(model)
        epsilon = None if own_epsilon == epsilon else own_epsilon
        return Made(
            model, arguments, sample, self._modules(), changed, epsilon, self._phases, self._late_settings, self._mode
        )


def run(target: Target, era: Era, origin: Origin) -> Made:
    """Each run makes a model of its own, with the same names."""
    return _Run(target, era, origin).made()
