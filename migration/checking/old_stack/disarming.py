"""Rewrites a stored config so that an old Keras runs nothing of the file's.

The old Keras reads more of a config than our reader does, so this goes by the stored JSON and not by our tree.
Whatever names an object must be on a list here, or be in the user's code. All else stays as it was stored.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from legacy_opt.errors import MigrationError
from legacy_opt.files.config import catalog, functions, keras1, spellings
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.layers import RECORDS, Family, names_in
from legacy_opt.files.config.tree import MODEL_CLASSES, Layer, arguments_of
from legacy_opt.files.config.unwrapping import plain_config
from legacy_opt.files.expressions import lambdas, op_layers
from legacy_opt.files.expressions.nodes import UntranslatableError
from legacy_opt.files.origin import Origin
from legacy_opt.files.source import Source
from legacy_opt.files.supplied import Supplied, short_name
from legacy_opt.files.training.optimizers import RECORDS as OPTIMIZERS

_LAYERS = {*MODEL_CLASSES, *keras1.CLASSES, *spellings.CLASSES, "Merge"} | {
    name for name, record in RECORDS.items() if not record.refusal
}
_VALUES = "__tuple__ __ellipsis__ __slice__ __numpy__ __tensor__ __bytes__ TensorShape".split()
_OTHERS = """
    Policy PolicyV1 DynamicLossScale FixedLossScale LossScaleOptimizerV1 LossScaleOptimizerV3 LossFunctionWrapper
    WeightRegularizer ActivityRegularizer L1L2Regularizer Zero One Uniform Normal
""".split()


def _folded(name: str) -> str:
    """One form for `he_normal`, `HeNormal` and `HeNormalV2`."""
    return short_name(name).replace("_", "").lower().removesuffix("v2")


_KERAS_OWN = {
    _folded(name)
    for group in (
        *(_LAYERS, _OTHERS, (name for _, name in OPTIMIZERS), *catalog.PARTS.values(), *catalog.TEXT_STEPS.values()),
        *(catalog.SCHEDULES, catalog.LOSSES, catalog.METRICS),
        *(catalog.ADDONS_SCHEDULES, catalog.ADDONS_LOSSES, catalog.ADDONS_METRICS),
    )
    for name in group
}
_KERAS_MODULE = re.compile(
    r"builtins|(tf_)?keras(\.src)?(\.(activations|backend|constraints|engine|initializers|layers|losses|metrics"
    r"|mixed_precision|models|optimizers|regularizers)(\.(?!\w*(test|benchmark))[a-z]\w*)*)?"
)
_LAMBDA_KEYS = ("name", "trainable", "dtype", "batch_input_shape", "input_dtype")
_MERGE_KEYS = ("name", "concat_axis", "dot_axes", "layers")
_OBJECTIVES = ("loss", "metrics", "weighted_metrics")


class NotHarmlessError(MigrationError):
    def __init__(self, what: str) -> None:
        self.what = what
        super().__init__(
            f"--reference auto does not hand this file to the old Keras, which could run code for {what}.",
            "If it is yours, pass its source with --code. Or leave out --reference.",
        )


@dataclass
class Disarmer:
    """Collects the expressions that take the place of functions, as `origin` would read them.

    With `gives_words`, lookup layers get their vocabulary from our reader: a SavedModel has it in its graph.
    """

    source: Source
    origin: Origin
    supplied: Supplied
    gives_words: bool = False
    functions: dict[str, object] = field(default_factory=dict)
    shape_functions: dict[str, object] = field(default_factory=dict)
    measured_shapes: dict[str, str] = field(default_factory=dict)
    needs_addons: bool = False

    def clean(self, value: object) -> object:
        if isinstance(value, list | tuple):
            return [self.clean(item) for item in value]
        if not isinstance(value, dict):
            return value
        if "function_type" in value or "mode_type" in value:  # Such as in a subclass of Lambda.
            raise NotHarmlessError(f"the function of {value.get('name')!r}")
        if "class_name" in value:
            return self._object(value)
        return {key: self.clean(item) for key, item in value.items()}

    def training(self, stored: Settings) -> Settings:
        """The arguments of `compile`, where a bare string can name a function."""
        for name in _strings([stored.get(key) for key in (*_OBJECTIVES, "optimizer")]):
            self._require(name)
        return {key: self.clean(item) for key, item in stored.items()}

    def _require(self, name: object) -> None:
        if not (isinstance(name, str) and (self.supplied.has(name) or _is_keras_own(name))):
            raise NotHarmlessError(f"the name {name!r:.80}")
        self.needs_addons |= name.startswith("Addons>") and not self.supplied.has(name)

    def _object(self, stored: Settings) -> Settings:
        name, config = stored["class_name"], stored.get("config")
        if name in _VALUES:
            return {key: self.clean(item) for key, item in stored.items() if key in ("class_name", "config", "items")}
        if name == "function":
            self._require(config)
            return {"class_name": name, "config": config, "module": "builtins", "registered_name": "function"}
        if _is_model(stored) and name not in MODEL_CLASSES:  # A subclass with a graph of layers as its body.
            name = "Model" if "input_layers" in arguments_of(stored) else "Sequential"
            stored = stored | {"class_name": name}
            stored |= {"module": "keras", "registered_name": None} if "module" in stored else {}
        self._require(name)
        registered = stored.get("registered_name")
        if registered is not None:
            self._require(registered)
        rest = {key: item for key, item in stored.items() if key not in ("class_name", "config", "compile_config")}
        found = {key: self.clean(item) for key, item in rest.items()}
        if "module" in found and not (_is_keras_own(name) and _KERAS_MODULE.fullmatch(str(found["module"]))):
            # Without a module, the class is found among the custom objects or not at all.
            found |= {"module": None, "registered_name": registered or name}
        kinds = {name, short_name(registered or name)}
        if len(kinds) > 1 and kinds & {"Lambda", "Merge", *names_in(Family.OPERATION, Family.LOOKUP)}:
            raise NotHarmlessError(f"a layer that is both {name!r} and {registered!r}")
        if isinstance(config, dict):
            return found | {"class_name": name, "config": self._settings(name, config)}
        _require_classes(config)
        return found | {"class_name": name, "config": self.clean(config)}

    def _settings(self, kind: str, config: Settings) -> object:
        if kind == "Lambda":
            return self._lambda(config)
        if kind == "Merge":
            return self._merge(config)
        if kind in names_in(Family.OPERATION):
            return self.clean(_operation(kind, config))
        _require_classes(config.get("layers"))
        if kind in _LAYERS and not self.supplied.has_layer(kind):
            # They have no effect on weights that are loaded, so the conversion accepts any.
            config = {key: item for key, item in config.items() if not str(key).endswith(("initializer", "init"))}
        is_own = not self.supplied.has(kind) or (_is_keras_own(kind) and not self.supplied.has_layer(kind))
        for key, value in config.items():
            if catalog.part_of(str(key)) or key in ("fn", "init", *catalog.TEXT_STEPS):
                if isinstance(value, dict) and "class_name" not in value:  # Keras 1 calls what `name` names.
                    self._require(value.get("name"))
                elif isinstance(value, str) and is_own:
                    self._require(value)
        words = config.get("vocabulary")
        if kind in names_in(Family.LOOKUP) and (self.gives_words or not isinstance(words, list | None)):
            config = config | self._words(config)  # The old Keras would open a path.
        return self.clean(config)

    def _ours(self, config: Settings) -> list[Layer]:
        return [layer for layer in self.source.model.walk() if layer.name == config.get("name")]

    def _words(self, config: Settings) -> Settings:
        found = [
            {key: layer.settings[key] for key in ("vocabulary", "idf_weights") if layer.settings.get(key)}
            for layer in self._ours(config)
            if layer.family is Family.LOOKUP
        ]
        if not found or any(other != found[0] for other in found):
            raise NotHarmlessError(f"the vocabulary of {config.get('name')!r}")
        return found[0] if "vocabulary" in config else {}

    def _function(self, config: Settings) -> tuple[str, object]:
        """The name that stands for a Lambda's function, and the arguments that it takes."""
        layer = Layer("Lambda", plain_config(config))
        if name := functions.supplied_function(layer, self.supplied):
            return name, self.clean(config.get("arguments") or {})
        layer.global_data_format = next((ours.global_data_format for ours in self._ours(config)), "channels_last")
        try:
            steps = functions.recover_lambda(layer, self.origin, self.supplied).steps
        except UntranslatableError as error:
            raise NotHarmlessError(f"the function of {layer.name!r}, which {error}") from error
        name = f"recovered_function_{len(self.functions)}"
        self.functions[name] = json.loads(steps)
        return name, {}

    def _output_shape(self, config: Settings, function: str) -> Settings:
        stored, form = config.get("output_shape"), config.get("output_shape_type", "raw")
        if form == "raw":
            return {"output_shape": self.clean(stored), "output_shape_type": "raw"}
        name = f"recovered_shape_{len(self.shape_functions) + len(self.measured_shapes)}"
        try:
            as_lambda = {"function": plain_config(stored), "function_type": form}
            steps = lambdas.recover(as_lambda, tf1=False, known_globals=self.supplied.constants).steps
            self.shape_functions[name] = json.loads(steps)
        except UntranslatableError:  # It only declares what the layer's function does, which can be measured.
            if not self.origin.standalone:
                return {"output_shape": None, "output_shape_type": "raw"}
            self.measured_shapes[name] = function
        return {"output_shape": name, "output_shape_type": "function"}

    def _lambda(self, config: Settings) -> Settings:
        if config.get("mask") is not None:
            raise NotHarmlessError(f"the mask of {config.get('name')!r}")
        name, arguments = self._function(config)
        found = {key: self.clean(config[key]) for key in _LAMBDA_KEYS if key in config}
        found |= {key: None for key in ("module", "output_shape_module") if key in config}
        found |= {"function": name, "function_type": "function", "arguments": arguments}
        return found | self._output_shape(config, name)

    def _merge(self, config: Settings) -> Settings:
        if config.get("output_mask") is not None:
            raise NotHarmlessError(f"the mask of {config.get('name')!r}")
        _require_classes(config.get("layers"))
        found: Settings = {key: self.clean(config[key]) for key in _MERGE_KEYS if key in config}
        found |= {"output_mask": None, "output_mask_type": "raw"}
        if config.get("mode_type", "raw") == "raw":
            mode = {"mode": str(config.get("mode")), "mode_type": "raw"}
            return found | mode | {"output_shape": None, "output_shape_type": "raw"}
        as_lambda = {"function": config.get("mode"), "function_type": config["mode_type"]}
        name, arguments = self._function(as_lambda | {key: config.get(key) for key in ("name", "arguments")})
        found |= {"mode": name, "mode_type": "function", "arguments": arguments}
        return found | self._output_shape(config, name)


def _is_keras_own(name: str) -> bool:
    return bool(re.fullmatch(r"(\w+>)*[A-Za-z]\w*", name, re.ASCII)) and _folded(name) in _KERAS_OWN


def _is_model(stored: Settings) -> bool:
    match arguments_of(stored):
        case {"layers": list(), "input_layers": _} | {"layers": [{"class_name": "InputLayer"}, *_]}:
            return True
        case {"layers": list(), "build_input_shape": _}:
            return True
    return False


def _require_classes(layers: object) -> None:
    """Keras 1 takes the `name` of a layer for its class, if it has no other."""
    if isinstance(layers, list) and any(isinstance(item, dict) and "class_name" not in item for item in layers):
        raise NotHarmlessError("a layer without a class")


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)
    elif isinstance(value, dict) and value.get("class_name") in (None, "__tuple__"):
        yield from _strings([item for key, item in value.items() if key != "class_name"])


def _operation(kind: str, config: Settings) -> Settings:
    if not op_layers.is_allowed(kind, config):
        raise NotHarmlessError(f"the op layer {config.get('name')!r}")
    if kind != "TensorFlowOpLayer":
        return config
    # A device, or an attribute with an underscore, could choose another machine, kernel or gradient.
    node = {key: item for key, item in config["node_def"].items() if key in ("name", "op", "input")}
    attributes = {key: item for key, item in config["node_def"].get("attr", {}).items() if not key.startswith("_")}
    return config | {"node_def": node | {"attr": attributes}}
