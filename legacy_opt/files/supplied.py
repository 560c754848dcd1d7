"""What the user's code offers, by name. The objects themselves need TensorFlow, and stay in `UserCode`."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field


def short_name(name: str) -> str:
    """`LAMB` for the registered name `Addons>LAMB`."""
    return name.rpartition(">")[2]


@dataclass(frozen=True)
class Supplied:
    """The names in the user's code.

    Attributes:
        names: Those of all classes and functions.
        constants: Plain values, which a Lambda function may read as globals.
        optimizers: The optimizer classes that the user wrote, in lower case, as wrappers saved them.
        layers: The layer classes that the user wrote. They win over a class of Keras with the same name.
        overrides: For each model class that the user wrote, the methods of Keras that it replaces.
        optional: For each class that the user wrote, the arguments of its constructor that have a default.
        weighing_losses: The loss classes that apply sample weights and masks in a `__call__` of their own.
        idle_layers: The layer classes whose `call` may return its very input.
        depending_on_tf2: The layer classes and functions that name `image.resize` or `nn.dropout`.
        reading_tensors: The losses and metrics that read a tensor from inside the model. They are not among `names`.
        helpers: What the code merely defines or imports, and neither registers nor lists as a custom object.
        no_parts: The helpers that cannot be the activation, regularizer or constraint of Keras whose name they have.
        settings: The plain values in each callable object, closure and `partial`.
        in_steps: For each class with its own steps, the globals and attributes that its methods name.
    """

    names: Collection[str] = ()
    constants: Mapping[str, object] = field(default_factory=dict)
    optimizers: Collection[str] = ()
    layers: Collection[str] = ()
    overrides: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    optional: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    weighing_losses: Collection[str] = ()
    idle_layers: Collection[str] = ()
    depending_on_tf2: Collection[str] = ()
    reading_tensors: Collection[str] = ()
    in_steps: Mapping[str, Collection[str]] = field(default_factory=dict)
    helpers: Collection[str] = ()
    no_parts: Collection[str] = ()
    settings: Mapping[str, Mapping[str, object]] = field(default_factory=dict)

    def has(self, name: str) -> bool:
        return name in self.names or short_name(name) in self.names

    def has_class(self, name: str) -> bool:
        """Whether the user wrote it, and did not merely import it from a library."""
        return short_name(name) in self.optional

    def has_part(self, name: str) -> bool:
        return self.has(name) and name not in self.no_parts

    def overrides_of(self, name: str) -> tuple[str, ...]:
        return self.overrides.get(name, self.overrides.get(short_name(name), ()))

    def named_by(self, name: str) -> Collection[str]:
        return self.in_steps.get(name, self.in_steps.get(short_name(name), ()))

    def has_layer(self, name: str) -> bool:
        return name in self.layers or short_name(name) in self.layers


NOTHING = Supplied()
