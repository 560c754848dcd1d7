"""The form in which a `Design` arrives on an old Python, which has no dataclasses. Only for type checkers."""

from typing import List, Optional, TypedDict


class Input(TypedDict):
    form: str
    values: str


class Step(TypedDict):
    name: str
    layer: str
    on: List[str]
    takes: str
    frozen: bool
    shares: Optional[str]
    inner: List["Step"]


class Output(TypedDict):
    of: str
    loss: str
    targets: str
    metrics: List[str]
    weighted_metrics: List[str]
    weight: float
    label: str


class _Options(TypedDict, total=False):
    deferred: bool


class Design(_Options):
    inputs: List[Input]
    steps: List[Step]
    outputs: List[Output]
    optimizer: Optional[str]
    container: str
    sequential: bool
    sample_weights: bool
    evaluates: bool
    fixed_batch: bool
    seed: int


class Begun(TypedDict):
    """The file that a model is loaded from, and which inputs and outputs of the design it has."""

    path: str
    edit: List[str]
    inputs: List[Input]
    kept: List[int]


class Request(TypedDict, total=False):
    sources: List[str]
    design: Design
    folder: str
    eager: bool
    begun: Begun
