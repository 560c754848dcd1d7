"""Puts a built model into the user's code: its description, and a supply of the layers that have no config."""

import re
from dataclasses import dataclass, field, replace

import tensorflow as tf
import tf_keras
from tf_keras.layers import Layer

from legacy_opt import tf_private
from legacy_opt.errors import MigrationError
from legacy_opt.files import changes, modes, releases
from legacy_opt.files.built import Built, read_evidence, with_other_releases
from legacy_opt.files.config.inputs import InputSpec
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.findings import Findings, Option, Problem
from legacy_opt.files.origin import Origin
from legacy_opt.files.training import output_names
from legacy_opt.loading.outside_variables import reads_a_models_tensor
from legacy_opt.loading.user_code import UserCode, is_a_layer, is_from_a_library
from legacy_opt.old_code import era as eras
from legacy_opt.old_code import guessing
from legacy_opt.old_code.builders import compiling, describing, running, side_effects, stale_weights
from legacy_opt.old_code.builders.target import Target
from legacy_opt.old_code.era import Era
from legacy_opt.old_code.proxy import MissingNameError
from legacy_opt.paths import PathLike

_DEFAULTS = {
    changes.SIGMOID_GATES: ({"LSTM", "GRU", "LSTMCell", "GRUCell"}, "recurrent_activation"),
    changes.LOOKUPS_MASK_BY_DEFAULT: ({"StringLookup", "IntegerLookup"}, "mask_token|mask_value"),
}
"""Those that the shapes of the weights do not give away, each with its layers and its argument."""
_EXACTLY = (
    "For the release's own, have a script write `model.to_json()` under `keras-migrate run`, "
    "and convert that with --weights."
)


@dataclass
class _Supply:
    """Gives out each layer of a run once, and then runs the code again. So no two models share a variable."""

    target: Target
    era: Era
    origin: Origin
    _made: running.Made | None = None
    _graph: tf.Graph | None = None
    _given: set[int] = field(default_factory=set)

    def take(self, key: str) -> Layer:
        number = int(key.rpartition("#")[2])
        with tf.init_scope():
            graph = None if tf.executing_eagerly() else tf.compat.v1.get_default_graph()
            if self._made is None or number in self._given or graph is not self._graph:
                self._made, self._graph, self._given = running.run(self.target, self.era, self.origin), graph, set()
            self._given.add(number)
            return describing.part_of(self._made.model, number)


@dataclass(frozen=True)
class _Maker:
    """Stands for the class of one layer."""

    supply: _Supply
    key: str
    made_of: type

    def __call__(self) -> Layer:
        return self.supply.take(self.key)

    def from_config(self, config: Settings) -> Layer:
        layer = self()
        tf_private.rename_layer(layer, config["name"])
        return layer


def _guess(target: Target, source: str) -> Origin:
    era = guessing.of_script(source, target.path.parent).era if target.path else eras.named("tf-2")
    return era.keras if guessing.imports_keras(source) else era.tf_keras


def add_for_weights(
    code: UserCode, build: str, weights: PathLike, saved_by: str | None, *, separate_weights: PathLike | None
) -> None:
    """Run `build` as the release that wrote `weights`."""
    if separate_weights is not None:
        raise MigrationError("--build contradicts --weights.", "Name the file of weights as the source, and no other.")
    target = Target.parse(build)
    origins, inputs = read_evidence(weights, saved_by, _guess(target, target.source()))
    _add(code, target, origins, inputs)


def add_for_converted(code: UserCode, build: str, origin: Origin | None, inputs: list[InputSpec]) -> None:
    """Run `build` as it was run for a converted file, which hosts objects from it."""
    target = Target.parse(build)
    _add(code, target, [origin or _guess(target, target.source())], inputs)


def _add(code: UserCode, target: Target, origins: list[Origin], inputs: list[InputSpec]) -> None:
    origin, findings = origins[0], Findings()
    code.imported = replace(code)
    supply = _Supply(target, eras.of_origin(origin), origin)
    with stale_weights.noting():
        made = _first_run(target, supply.era, origins)
    origins = modes.as_code_asks(origins, made.mode)
    on_vectors = describing.fits_on_vectors(made)  # Describing it builds the model.
    found = describing.describe(made, origin, inputs)
    objects: dict[str, object] = {
        value.__name__: value  # Such as an optimizer or a schedule, which a config names.
        for module in made.modules
        for value in vars(module).values()
        if isinstance(value, type) and not is_from_a_library(value) and not is_a_layer(value)
    }
    objects |= {key: _Maker(supply, key, cls) if "#" in key else cls for key, cls in found.own.items()}
    of_the_model = set(objects)
    training = made.compiled and compiling.training_config(made.compiled, objects, findings)
    if found.whole:
        then, now = made.model.output_names or [], output_names.of_config(found.config)
        training = output_names.for_one_layer(training or {}, then, now, findings)
    objectives = sorted(objects.keys() - of_the_model)
    code.reading_tensors = tuple(name for name in objectives if reads_a_models_tensor(objects[name]))
    objects = {name: value for name, value in objects.items() if name not in code.reading_tensors}
    findings.gap(*_open_defaults(made, origins, target.source(), on_vectors), *_other_definitions(target, origin))
    findings.gap(*side_effects.gaps(made, found, origins[0]))
    in_use = [objects[name] for name in objectives if name in objects and name not in code.objects]
    findings.gap(*stale_weights.gaps(made.model, in_use))
    saved_as = {name: compiling.saved_form(objects[name]) for name in objectives if name in objects}
    code.objects, code.constants = objects | code.objects, code.constants | found.constants
    files = [target.path] if target.path else []
    words = describing.words_of(made.model)
    code.built = Built(origins, found.config, training or None, found.whole, files, findings, words, saved_as)


def _first_run(target: Target, era: Era, origins: list[Origin]) -> running.Made:
    try:
        return running.run(target, era, origins[0])
    except MigrationError as error:
        if isinstance(error.__cause__, MissingNameError) and origins[0].standalone:
            raise MigrationError(error.cause, _EXACTLY) from error.__cause__
        if isinstance(error.__cause__, ValueError | TypeError):
            raise with_other_releases(error, origins) from error.__cause__
        raise


def _open_defaults(made: running.Made, origins: list[Origin], source: str, on_vectors: bool) -> list[Problem]:
    """The code's defaults were settled when it ran, so no later step can see that they depend on the release."""
    layers = list(tf_private.all_layers(made.model))
    texts = [layer for layer in layers if isinstance(layer, tf_keras.layers.TextVectorization)]
    of_texts = {part for text in texts for part in tf_private.all_layers(text)}  # Their lookups take no defaults.
    kinds = {type(layer).__name__ for layer in layers if layer not in of_texts}
    touched = [change for change, (having, key) in _DEFAULTS.items() if kinds & having and not re.search(key, source)]
    touched += [changes.OPTIMIZER_V2] if made.compiled else []
    touched += [changes.VECTORS_BECOME_COLUMNS] if on_vectors else []
    return [
        Problem(
            f"The code ran as {releases.describe(origins[:1])}, but the weights could be from "
            f"{releases.describe([rival])}, whose defaults differ. Only one of them has this: {change.what}",
            releases.say_which(origins[0], rival),
            (Option.SAVED_BY,),
            training_only=change is changes.OPTIMIZER_V2,
        )
        for change in touched
        if (rival := next((other for other in origins if other.has(change) != origins[0].has(change)), None))
    ]


def _other_definitions(target: Target, origin: Origin) -> list[Problem]:
    """`--build` downloads nothing, so it has the imitation, and not the real Keras."""
    if origin.has(changes.KERAS_1_SPELLING):
        return [Problem("The code ran on an imitation of Keras 1, which lacks some of its defaults.", _EXACTLY)]
    source = target.source()
    if origin.has(changes.TENSORFLOW_2) or not re.search(r"\bapplications\b", source):
        return []
    if re.search(r"\bResNet50\b", source):
        raise MigrationError(f"ResNet50 had other layers in {origin} than it has today.", _EXACTLY)
    return [Problem(f"The code got today's `keras.applications`. Some of those differ from {origin}'s.", _EXACTLY)]
