"""A model to be made on an old stack, as data. `old/building.py` says which names its Python may use."""

import hashlib
import json
import re
from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from enum import StrEnum


class Form(StrEnum):
    """A shape of tensor that a layer takes. Whatever has another is brought into it by plain layers."""

    ANY = "any"
    SCALAR = "scalar"
    VECTOR = "vector"
    SEQUENCE = "sequence"
    IMAGE = "image"
    VOLUME = "volume"
    FILM = "film"


class Values(StrEnum):
    """What an input or a target holds."""

    REAL = "real"
    POSITIVE = "positive"
    PADDED = "padded"
    """Real, with whole steps of zeros."""
    OPEN = "open"
    """Real, and the model declares no size but the last."""
    INTEGERS = "integers"
    TOKENS = "tokens"
    """Ids from 0 to 6, in rows that are padded with 0."""
    WORDS = "words"
    BINARY = "binary"
    ONE_HOT = "one_hot"
    INDEX = "index"


class Container(StrEnum):
    H5 = "h5"
    SAVED_MODEL = "saved_model"
    ARCHIVE = "keras"
    JSON = "json"
    YAML = "yaml"
    CHECKPOINT = "checkpoint"

    @property
    def is_whole(self) -> bool:
        """Whether `load_model` gives a compiled model from it."""
        return self in (Container.H5, Container.SAVED_MODEL, Container.ARCHIVE)


@dataclass(frozen=True)
class Input:
    form: Form
    values: Values = Values.REAL

    @property
    def name(self) -> str:
        return f"{self.values}_{self.form}"


@dataclass(frozen=True)
class Step:
    """One call. If the stack rejects it, its first input stands in for its result.

    Attributes:
        layer: Python for a layer or a function, which gets one tensor or a list. For a nested model it is
            `Model` or `Sequential`, and `inner` is its chain of steps.
        on: The names of inputs and of earlier steps.
        shares: An earlier step, whose layer is called again.
    """

    name: str
    layer: str
    on: tuple[str, ...]
    takes: Form = Form.ANY
    frozen: bool = False
    shares: str | None = None
    inner: tuple["Step", ...] = ()


@dataclass(frozen=True)
class Output:
    """`label` names the cell of the grid that ends here. Such an output is left out if any of its steps is rejected."""

    of: str
    loss: str = "'mse'"
    targets: Values = Values.REAL
    metrics: tuple[str, ...] = ()
    weighted_metrics: tuple[str, ...] = ()
    weight: float = 1.0
    label: str = ""


@dataclass(frozen=True)
class Beginning:
    """Where a model was first trained, how it was saved there, and the `edit` that followed its loading."""

    stack: str
    container: Container
    edit: tuple[str, ...] = ()


@dataclass(frozen=True)
class Design:
    """Without an `optimizer`, the model only predicts. If it is `deferred`, no Sequential declares its input.

    One that was `begun` is not built, but loaded from the file of that beginning and trained on.
    """

    inputs: tuple[Input, ...]
    steps: tuple[Step, ...]
    outputs: tuple[Output, ...]
    optimizer: str | None = "O.SGD(0.05, 0.5)"
    container: Container = Container.H5
    sequential: bool = False
    sample_weights: bool = False
    evaluates: bool = False
    fixed_batch: bool = False
    seed: int = 0
    deferred: bool = False
    begun: Beginning | None = None

    def as_json(self) -> str:
        """It names the last two fields only where they are set, so that they cost the grid none of its recordings."""
        fields = asdict(self).items()
        return json.dumps({key: value for key, value in fields if value or key not in ("deferred", "begun")})

    @property
    def key(self) -> str:
        return hashlib.sha256(self.as_json().encode()).hexdigest()[:10]

    @property
    def needs_tracing(self) -> bool:
        """A cross-entropy searches a traced graph for logits, and a random model runs as its users' would.

        Eagerly, a ConvLSTM keeps the dropout mask of its first call. For the rest of the grid, tracing only takes
        ten times as long as the few steps.
        """
        pattern = r"rossentropy|'ce'|ConvLSTM2D\(2, \w*dropout"
        return any(re.search(pattern, repr(output)) or not output.label for output in self.outputs)

    def with_outputs(self, indices: Collection[int]) -> "Design":
        return replace(self, outputs=tuple(self.outputs[index] for index in sorted(indices))).pruned()

    def pruned(self) -> "Design":
        """Without the steps and inputs that no output needs."""
        needed = {output.of for output in self.outputs}
        for step in reversed(self.steps):
            if step.name in needed:
                needed.update(step.on)
        steps = tuple(
            step if step.shares in needed else replace(step, shares=None) for step in self.steps if step.name in needed
        )
        return replace(self, steps=steps, inputs=tuple(found for found in self.inputs if found.name in needed))
