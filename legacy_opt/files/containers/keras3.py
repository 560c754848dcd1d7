"""What to tell the owner of a file that Keras 3 saved."""

from collections.abc import Iterator

from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.containers.contents import AlreadyKeras3Error
from legacy_opt.paths import PathLike

_OURS = ("modern_opt", "migration")


def objects_in(value: object) -> Iterator[Settings]:
    pending = [value]
    while pending:
        if isinstance(value := pending.pop(), dict):
            if isinstance(value.get("class_name"), str):
                yield value
            pending += value.values()
        elif isinstance(value, list):
            pending += value


def refusal(path: PathLike, model: object, *, is_compiled_h5: bool = False) -> AlreadyKeras3Error:
    """With the arguments that `load_model` needs for this `model`, as far as its config shows them."""
    cause = f"{path} was saved by Keras 3 already."
    if model is None:
        return AlreadyKeras3Error(cause, "It holds weights alone: build the model, and call its `load_weights`.")
    found = list(objects_in(model))
    classes = {str(item.get("registered_name") or item["class_name"]): str(item.get("module")) for item in found}
    ours = {module.partition(".")[0] for module in classes.values()} & set(_OURS)
    foreign = sorted(
        name
        for item in found
        if "module" in item and not str(item["module"]).startswith(("keras", "builtins", *_OURS))
        if (name := item["class_name"]) not in ("Functional", "Sequential")
    )
    opener = "migration.load_model" if "migration" in ours else "keras.saving.load_model"
    advice = [f"Open it with `{opener}`{', after `import modern_opt`' if ours == {'modern_opt'} else ''}."]
    if foreign:
        advice.append(f"That needs your classes in `custom_objects`: {', '.join(dict.fromkeys(foreign))}.")
    if "__lambda__" in classes:
        advice.append("It has a Lambda layer, whose code runs: if you trust the file, pass `safe_mode=False`.")
    if is_compiled_h5:
        advice.append("If Keras cannot find its loss, as with 'mse' in H5, pass `compile=False` and compile again.")
    return AlreadyKeras3Error(cause, " ".join(advice))
