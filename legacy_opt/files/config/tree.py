"""The layers of a model as a tree, and the way to it from a stored config and back."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from legacy_opt.errors import MigrationError
from legacy_opt.files import limits
from legacy_opt.files.config.layer_shapes import Settings, Shape
from legacy_opt.files.config.layers import RECORDS, Family, LayerRecord

MODEL_CLASSES = ("Sequential", "Functional", "Model", "Network", "Container")
_INNER_KEYS = ("layer", "backward_layer", "cell")


@dataclass(eq=False)
class Layer:
    """One layer. Layers compare by identity, so they serve as keys.

    Attributes:
        settings: Its config, without the layers in it.
        inner: The layer of a wrapper or the cell of an RNN, by its key in the config.
        cells: Those of a StackedRNNCells.
        inbound_nodes: Its calls in a functional model, as stored. `graph` reads them.
        shared_id: The same for all repeats of a layer that several models use.
        is_custom: Whether it is the user's own, even though Keras has a class of its name.
        is_whole_model: Whether it stands for a subclassed model, which has no graph of layers.
        attributes: For a subclassed model that `--build` made, the names under which it keeps its weights.
        has_cudnn_layout: Whether its stored kernels are laid out for cuDNN.
        has_implementation_zero: Whether it is an RNN that was saved with that, which later became 1.
        ends_masks: Whether its release lost the mask of its outputs, though its class passes one on.
        makes_a_mask: For a layer of the user's, whether building it showed a mask on an output.
        declared_shape: For a Lambda of standalone Keras, what its `output_shape` comes to.
        known_sizes: Those sizes of `declared_shape` that stand in for the ones that its function leaves open.
        ignores_declared_sizes: Whether the sizes that it declares may be wrong, since no weight depends on them.
        global_data_format: For a Lambda, what `K.image_data_format()` is taken to have been.
        translation: For a layer of a SavedModel whose code is missing, the JSON of its traced functions.
        why_untranslated: What kept it from having one. It completes the sentence "The layer ...".
    """

    class_name: str
    settings: Settings
    inner: dict[str, "Layer"] = field(default_factory=dict)
    cells: list["Layer"] = field(default_factory=list)
    inbound_nodes: list[object] | None = None
    shared_id: int | None = None
    is_custom: bool = False
    is_whole_model: bool = False
    attributes: frozenset[str] = frozenset()
    has_cudnn_layout: bool = False
    has_implementation_zero: bool = False
    ends_masks: bool = False
    makes_a_mask: bool = False
    declared_shape: Shape | None = None
    known_sizes: Shape | None = None
    ignores_declared_sizes: bool = False
    global_data_format: str = "channels_last"
    translation: str | None = None
    why_untranslated: str | None = None

    @property
    def name(self) -> str:
        return str(self.settings.get("name") or self.class_name)

    @property
    def has_automatic_name(self) -> bool:
        """Whether its name is one that Keras makes up, such as `dense_3`."""
        return re.sub(r"_\d+$|_", "", self.name).lower() == self.class_name.replace("_", "").lower()

    @property
    def record(self) -> LayerRecord | None:
        """None for a model, and for a layer that only the user's code can supply."""
        return None if self.is_custom else RECORDS.get(self.class_name)

    @property
    def kind(self) -> str | None:
        """The name of its class, if that is one of Keras's own layers."""
        return self.class_name if self.record else None

    @property
    def family(self) -> Family | None:
        return self.record.family if self.record else None

    @property
    def needs_code(self) -> bool:
        return self.record is None

    @property
    def has_a_phase(self) -> bool:
        """Whether it is one of Keras's layers, and acts otherwise in training."""
        is_noisy = self.record is not None and any(map(self.settings.get, self.record.noise))
        return is_noisy or self.kind == "BatchNormalization"

    @property
    def returns_its_input(self) -> bool:
        """Whether it gave back the very tensor that it got, in every release. `functions` tells that of a Lambda."""
        is_linear = self.kind == "Activation" and self.settings.get("activation") == "linear"
        is_quiet = self.kind in ("GaussianDropout", "AlphaDropout") and not self.has_a_phase
        return is_linear or is_quiet or self.kind == "ActivityRegularization"

    @property
    def is_flagged_frozen(self) -> bool:
        return self.settings.get("trainable") is False

    @property
    def children(self) -> list["Layer"]:
        return [*self.inner.values(), *self.cells]

    @property
    def input_shape(self) -> Shape | None:
        """The batch shape that it declares."""
        shape = self.settings.get("batch_input_shape")
        return None if shape is None else tuple(shape)

    def walk(self) -> Iterator["Layer"]:
        """Itself and all below it. A caller may rewrite each before its children are visited."""
        yield self
        for child in self.children:
            yield from child.walk()

    def models(self) -> Iterator["Model"]:
        return (layer for layer in self.walk() if isinstance(layer, Model))

    def leaves(self) -> Iterator["Layer"]:
        """The layers that a user would count: neither models nor inputs."""
        return (layer for layer in self.walk() if not isinstance(layer, Model) and layer.kind != "InputLayer")

    def to_config(self, of_child: Callable[["Layer"], Settings] | None = None) -> Settings:
        """The form in which Keras 2 stores it. `of_child` gives that of each layer in it."""
        of_child = of_child or (lambda child: child.to_config())
        config = self.settings | {key: of_child(child) for key, child in self.inner.items()}
        if self.cells:
            config["cells"] = [of_child(cell) for cell in self.cells]
        stored: Settings = {"class_name": self.class_name, "config": config}
        if self.inbound_nodes is not None:
            stored |= {"name": self.name, "inbound_nodes": self.inbound_nodes}
        return stored


@dataclass(eq=False)
class Model(Layer):
    """A model whose `class_name` is Sequential or Functional. `graph` reads the stored ends of the latter.

    Attributes:
        subclass: The name of the user's class, where one had a graph of layers as its body.
        own_steps: The name of the user's class whose `train_step` or `test_step` is to run.
        was_deferred: Whether it is a Sequential that declared no input, and has been given one.
        was_built_on_data: Whether it is a Sequential whose config has the shape that it was built on. Early tf.keras
            left a leading InputLayer out of the config, so the lack of an input alone does not tell that.
        takes_names_out_of_order: Whether it was called on a dictionary whose sorted keys are not its inputs in order.
    """

    layers: list[Layer] = field(default_factory=list)
    input_layers: object = None
    output_layers: object = None
    subclass: str | None = None
    own_steps: str | None = None
    was_deferred: bool = False
    was_built_on_data: bool = False
    takes_names_out_of_order: bool = False

    @property
    def is_sequential(self) -> bool:
        return self.class_name == "Sequential"

    @property
    def needs_code(self) -> bool:
        return False

    @property
    def children(self) -> list[Layer]:
        return list(self.layers)

    @property
    def input_shape(self) -> Shape | None:
        if self.is_sequential:
            return self.layers[0].input_shape if self.layers else None
        inputs = [layer for layer in self.layers if layer.kind == "InputLayer"]
        return inputs[0].input_shape if len(inputs) == 1 else None

    @property
    def sequentials(self) -> list["Model"]:
        """Those among its own layers."""
        return [layer for layer in self.layers if isinstance(layer, Model) and layer.is_sequential]

    def twice_nested(self) -> list["Model"]:
        """The models inside its own nested models."""
        nested = [layer for layer in self.layers if isinstance(layer, Model)]
        return [layer for model in nested for layer in model.layers if isinstance(layer, Model)]

    def to_config(self, of_child: Callable[[Layer], Settings] | None = None) -> Settings:
        stored = super().to_config(of_child)
        stored["config"]["layers"] = [of_child(layer) if of_child else layer.to_config() for layer in self.layers]
        if not self.is_sequential:
            stored["config"] |= {"input_layers": self.input_layers, "output_layers": self.output_layers}
        return stored


def malformed(fault: str) -> MigrationError:
    """`fault` completes the sentence "The architecture ..."."""
    return MigrationError(
        f"The architecture {fault}.", "Keras does not write that: the file is damaged, or was edited."
    )


def arguments_of(value: object) -> Settings:
    """The config in `{"class_name": ..., "config": {...}}`. A bare name has none."""
    config = value.get("config") if isinstance(value, dict) else None
    return config if isinstance(config, dict) else {}


def is_shape(value: object) -> bool:
    return isinstance(value, list) and all(size is None or type(size) is int for size in value)


def _is_layer(value: object) -> bool:
    return isinstance(value, dict) and "class_name" in value


def _is_sequential_subclass(stored: Settings) -> bool:
    """Only a built Sequential starts its layers with the input, or gives their input shape beside them."""
    class_name, config = stored.get("class_name"), arguments_of(stored)
    match config.get("layers"):
        case [{"class_name": first}, *_] if isinstance(class_name, str) and class_name not in MODEL_CLASSES:
            return "input_layers" not in config and (first == "InputLayer" or "build_input_shape" in config)
    return False


def parse(stored: object) -> Layer:
    """The tree for a config without wrapping, in one form for all releases."""
    if isinstance(stored, dict) and _is_sequential_subclass(stored):
        root = _parse(stored | {"class_name": "Sequential"}, "sequential")
        assert isinstance(root, Model)
        root.subclass = stored["class_name"]
    else:
        root = _parse(stored, "sequential")
    limits.enforce(sum(1 for _ in root.walk()) - 1, limits.LAYERS, "layers")
    return root


def _parse(stored: object, name_of_a_list: str) -> Layer:
    if not (isinstance(stored, dict) and isinstance(stored.get("class_name"), str)):
        raise malformed("has a layer without a class name")
    class_name, config = stored["class_name"], stored.get("config", {})
    if class_name == "Sequential" and isinstance(config, list):  # Up to Keras 2.2.2.
        config = {"name": name_of_a_list, "layers": config}
    if not isinstance(config, dict):
        raise malformed(f"has a {class_name} whose config is a {type(config).__name__}")
    settings = dict(config)
    if "name" in stored:  # Keras 2.0 could rename a layer without its config.
        settings["name"] = stored["name"]
    if not isinstance(settings.get("name"), str | None):
        raise malformed(f"has a {class_name} whose name is {settings['name']!r}")
    if "layers" in settings and (class_name == "Sequential" or "input_layers" in settings):
        layer: Layer = _parse_model(class_name, settings)
    else:  # A model without layers in its config is a subclass.
        layer = _parse_layer("Model" if class_name in ("Functional", "Sequential") else class_name, settings)
    layer.inbound_nodes = stored.get("inbound_nodes")
    if not isinstance(layer.inbound_nodes, list | None):
        raise malformed(f"has calls of {layer.name!r} that are not a list")
    _check_input_shape(layer)
    return layer


def _parse_layer(class_name: str, settings: Settings) -> Layer:
    layer = Layer(class_name, settings)
    for key in _INNER_KEYS:
        if _is_layer(settings.get(key)):
            layer.inner[key] = _parse(settings.pop(key), "sequential")
    activation = settings.get("activation")
    if isinstance(activation, dict) and activation.get("class_name") == "PReLU":  # The one with weights.
        layer.inner["activation"] = _parse(settings.pop("activation"), "sequential")
    cells = settings.get("cells")
    if isinstance(cells, list) and cells and all(map(_is_layer, cells)):
        layer.cells = [_parse(cell, "sequential") for cell in settings.pop("cells")]
    return layer


def _parse_model(class_name: str, settings: Settings) -> Model:
    """A subclass with a functional body is a Functional too."""
    model = Model("Functional" if "input_layers" in settings else "Sequential", settings)
    model.subclass = None if class_name in MODEL_CLASSES else class_name
    model.was_built_on_data = "build_input_shape" in settings
    members = settings.pop("layers")
    if not isinstance(members, list):
        raise malformed(f"has layers in {model.name!r} that are not a list")
    unnamed = 0
    for member in members:
        if isinstance(member, dict) and isinstance(member.get("config"), list) and "name" not in member:
            unnamed += 1
        model.layers.append(_parse(member, f"sequential_{unnamed}"))
    nameless: Counter[str] = Counter()
    for layer in model.layers:
        if layer.needs_code and not layer.settings.get("name"):  # Its `get_config` left that out.
            if count := nameless[layer.class_name]:
                layer.settings["name"] = f"{layer.class_name}_{count}"
            nameless[layer.class_name] += 1
    model.input_layers, model.output_layers = settings.pop("input_layers", None), settings.pop("output_layers", None)
    return model


def _check_input_shape(layer: Layer) -> None:
    shape = layer.settings.get("batch_input_shape")
    if shape is None:
        return
    if not is_shape(shape):
        raise malformed(f"gives {layer.name!r} the input shape {shape!r}")
    limits.enforce(limits.count_values(shape), limits.TENSOR_VALUES, f"values in the input of {layer.name!r}")


def objects_in(stored: object) -> Iterator[Settings]:
    """Each `{"class_name": ..., "config": ...}` at any depth of a config."""
    if isinstance(stored, dict) and isinstance(stored.get("class_name"), str):
        yield stored
    if isinstance(stored, dict | list):
        for item in stored.values() if isinstance(stored, dict) else stored:
            yield from objects_in(item)
