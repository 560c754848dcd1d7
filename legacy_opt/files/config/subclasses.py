"""What a model's own class may do that no file stores."""

from collections.abc import Iterator

from legacy_opt.files.config.tree import Layer, Model
from legacy_opt.files.findings import Option, Problem
from legacy_opt.files.supplied import Supplied

SETTING_UP = ("__init__", "compile")
PREDICTING_METHODS = ("call", "predict_step", "predict")
STEP_METHODS = ("train_step", "test_step", "compute_loss", "compute_metrics")
TRAINING_METHODS = (*STEP_METHODS, "train_on_batch", "fit")


def keep_own_steps(root: Model, supplied: Supplied) -> None:
    """Have the steps of the user's class run, unless they may need what its constructor sets, and that cannot run."""
    whole = next((layer.class_name for layer in root.layers if layer.is_whole_model), None)
    methods = supplied.overrides_of(name) if (name := whole or root.subclass) else ()
    if set(methods) & set(STEP_METHODS) and (whole or not {*SETTING_UP, "call"} & set(methods)):
        root.own_steps = name


def applies_its_gradients(root: Model, supplied: Supplied) -> bool | None:
    """Whether the model's own step calls `apply_gradients`, and leaves no update to Keras. None if that is open."""
    if root.own_steps is None or "train_step" not in supplied.overrides_of(root.own_steps):
        return False
    named = supplied.named_by(root.own_steps)
    by_hand, by_keras = "apply_gradients" in named, "minimize" in named or "train_step" in named
    return by_hand if by_hand != by_keras else None


def overridden_methods(root: Model, supplied: Supplied) -> Iterator[Problem]:
    """A gap for each model whose class has, or may have, methods that the rebuilt model will not run."""
    running = (*SETTING_UP, *(STEP_METHODS if root.own_steps else ()))
    for layer in root.walk():
        if layer.is_whole_model:  # Its own `call` is what runs.
            methods = [name for name in supplied.overrides_of(layer.class_name) if name not in ("call", *running)]
            yield from _left_behind(layer, layer.class_name, methods)
        elif isinstance(layer, Model) and layer.subclass and supplied.has(layer.subclass):
            methods = [name for name in supplied.overrides_of(layer.subclass) if name not in running]
            yield from _left_behind(
                layer, layer.subclass, methods if layer is root else [m for m in methods if m == "call"]
            )
        elif isinstance(layer, Model) and layer.subclass:
            yield Problem(
                f"The model {layer.name!r} is of your class {layer.subclass}. It is rebuilt as a plain model, "
                "without any `call` or `train_step` that the class may have.",
                "Pass its source with --code, to have that checked.",
                (Option.CODE,),
            )


def _left_behind(layer: Layer, class_name: str, methods: list[str]) -> Iterator[Problem]:
    if methods:
        listing = ", ".join(f"`{method}`" for method in methods)
        yield Problem(
            f"The class {class_name} of the model {layer.name!r} has its own {listing}, which is left behind: "
            "Keras's standard one runs in its place.",
            "To keep it, name the code that makes the model: --build FILE.py:NAME"
            if set(methods) <= {"call", *STEP_METHODS} and not layer.is_whole_model
            else "Port it to a subclass of the new model.",
            training_only=not set(methods) & set(PREDICTING_METHODS),
        )
