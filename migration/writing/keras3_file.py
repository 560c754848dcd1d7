"""Saving and opening a `.keras` file of Keras 3."""

import json
import tempfile
import warnings
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING

from legacy_opt import recursion
from legacy_opt.errors import MigrationError, first_line, is_our_bug
from legacy_opt.files import limits
from legacy_opt.files.config.inputs import InputSpec
from legacy_opt.files.config.tree import arguments_of
from legacy_opt.files.containers import keras3
from legacy_opt.files.containers.contents import AlreadyKeras3Error, as_damaged_file
from legacy_opt.files.origin import Origin
from migration import environment
from migration.options import Options

if TYPE_CHECKING:
    import keras

_LONGEST_SAFE_CHAIN = 800
"""Python's default limit is 1,000 frames, and the caller needs some."""


def save(model: "keras.Model", path: Path, *, large: bool) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "__array__ implementation")  # Keras's own, with NumPy 2.
        if large:
            _save_through_disk(model, path)
        else:
            model.save(path)


def _save_through_disk(model: "keras.Model", path: Path) -> None:
    """To write an archive, Keras would first hold a second copy of all weights in memory."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder, zipfile.ZipFile(path, "w") as archive:
        model.save(folder, zipped=False)
        for file in sorted(Path(folder).rglob("*")):
            if file.is_file():
                archive.write(file, file.relative_to(folder))


def require(path: Path) -> None:
    """Refuse a file that is not a `.keras` archive of Keras 3."""
    try:
        with Options().open(path):
            raise MigrationError(
                f"{path} is not a Keras 3 file.", "Name the old file first, and the converted one second."
            )
    except AlreadyKeras3Error:
        if not zipfile.is_zipfile(path):
            raise MigrationError(f"{path} is not a .keras archive.", "Name the file that `convert` wrote.") from None


def config_text(path: Path) -> str:
    if not zipfile.is_zipfile(path):
        raise MigrationError(
            f"{path} is in Keras 3's H5 format, whose loader may run code.",
            "If you trust it, use `keras.saving.load_model`.",
        )
    with as_damaged_file(path), zipfile.ZipFile(path) as archive:
        limits.enforce(archive.getinfo("config.json").file_size, limits.CONFIG_BYTES, "bytes of config")
        return archive.read("config.json").decode()


def has_translations(path: Path) -> bool:
    return '"modern_opt.translated>' in config_text(path)


def load(path: Path) -> "keras.Model":
    environment.load_keras()
    import keras

    config = config_text(path)
    if "migration>" in config:
        import migration.custom_code.lifted
        import migration.custom_code.steps  # noqa: F401  (the two register the hosting classes)
    try:
        json.loads(config)  # Nesting that is too deep fails here, while the stack is still guarded.
        with recursion.room_for(min(config.count('"class_name"'), limits.LAYERS)):
            return keras.saving.load_model(path, safe_mode=True)
    except Exception as error:
        cause: BaseException | None = error
        while cause is not None and not isinstance(cause, MigrationError):  # Keras wraps what from_config raises.
            cause = cause.__cause__ or cause.__context__
        if cause is None and is_our_bug(error):
            raise
        raise cause or MigrationError(
            f"Keras 3 cannot open {path}: {first_line(error)}", "Convert the old file again."
        ) from None


def hosted_as(path: Path) -> tuple[Origin | None, list[InputSpec]]:
    """The release that the hosted layers and steps of a converted file run as, if it has any, and its inputs."""
    with as_damaged_file(path):
        found = list(keras3.objects_in(json.loads(config_text(path))))
        hosts = [item for item in found if item.get("registered_name") in ("migration>OldLayer", "migration>OldSteps")]
        stamps = [stamp for host in hosts if (stamp := host["config"].get("origin"))]
        origin = Origin.from_stamp(json.loads(stamps[0])) if stamps else None
    inputs = [arguments_of(item) for item in reversed(found) if item["class_name"] == "InputLayer"]
    return origin, [InputSpec(tuple(given["batch_shape"]), given["dtype"]) for given in inputs]


def opening_lines(written: Path, target: Path, options: Options, chain: int) -> list[str]:
    """Python that opens `written` once it is at `target`. `chain` is the longest chain of layers in it."""
    config, name = config_text(written), json.dumps(str(target), ensure_ascii=False)
    if '"migration>' in config:
        given = {"code": list(map(str, options.code)), "build": options.build}
        named = "".join(f", {key}={json.dumps(value, ensure_ascii=False)}" for key, value in given.items() if value)
        return [
            "import migration  # It needs keras-migrate, TensorFlow and your code.",
            f"model = migration.load_model({name}{named})",
        ]
    lines = ["import keras"]
    if '"modern_opt' in config:
        lines.append("import modern_opt  # From keras-migrate, or from keras-migrate-runtime, which needs only Keras.")
    if chain > _LONGEST_SAFE_CHAIN:
        lines += ["import sys", f"sys.setrecursionlimit({chain + 1000})  # Keras recurses once for each layer."]
    return [*lines, f"model = keras.saving.load_model({name})"]
