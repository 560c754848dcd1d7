"""The form of `request.json`. Python 3.6 has no `TypedDict`, so the probe imports this for type checks only."""

from typing import Any, Dict, List, Optional, TypedDict

Json = Any
"""What `json.loads` returns."""


class Files(TypedDict):
    """A whole model in `model`, or else `architecture` and `weights`.

    Attributes:
        architecture: As JSON.
        model_in_checkpoint: The names that lead to the model, in a `tf.train.Checkpoint`.
        training: The stored arguments of `compile`, for an architecture.
        functions: The steps of each recovered expression, by the name that the configs call it.
        shape_functions: Likewise, for the functions that gave a Lambda's output shape.
        measured_shapes: For each such function that was not recovered, the name of the Lambda's own.
        bare_addons: The classes of Addons that the configs name without their prefix.
    """

    model: Optional[str]
    architecture: Optional[str]
    weights: Optional[str]
    model_in_checkpoint: List[str]
    training: Optional[Dict[str, Json]]
    functions: Dict[str, Json]
    shape_functions: Dict[str, Json]
    measured_shapes: Dict[str, str]
    needs_addons: bool
    bare_addons: List[str]


class Request(TypedDict):
    """What the probe is to load and run. `has_target` says for each output whether it has a loss.

    With `orders_updates`, a `get_updates` optimizer runs without its race.
    `stepping_class` is the user's class of the model, if that has steps of its own.
    """

    files: Files
    code: List[str]
    not_meant: List[str]
    standalone: bool
    mode: str
    floatx: str
    fixed_draw: float
    nudge: float
    least_noise: float
    batches: int
    steps: int
    runs: int
    orders_updates: bool
    stepping_class: Optional[str]
    has_target: List[bool]
    noise_keys: Dict[str, List[str]]
    other_noise_keys: List[str]
