"""The real Keras's `load_model`, for every container that `legacy_opt` reads."""

import functools
import os
import warnings
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from types import ModuleType

import h5py

from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.containers import h5, text
from legacy_opt.files.containers.contents import Contents
from legacy_opt.files.containers.detect import read_contents
from legacy_opt.files.origin import STAMP, Origin
from legacy_opt.old_code.libraries import h5py_names
from legacy_opt.old_code.real_keras import foreign, saved_again
from legacy_opt.old_code.real_keras.patching import replace_everywhere


def _is_its_own(keras: ModuleType, origin: Origin, found: Contents) -> bool:
    """Whether this release read the file in its time. Its loader then decides what the file means, as it did."""
    config = repr(found.model)
    lost_a_class = "'class_name': 'Merge'" in config and not hasattr(keras.layers, "Merge")
    # Keras 2 took the input type of a Keras 1 embedding for that of its weights, and failed.
    misread = (
        "'class_name': 'Embedding'" in config and "'input_dtype': 'int" in config and hasattr(keras, "initializers")
    )
    return found.containers == [h5.H5] and origin.could_read(found.keras_version) and not (lost_a_class or misread)


def _stamp(found: Contents) -> Origin | None:
    match found.model:
        case {"config": {**config}} if STAMP in config and found.containers == [h5.H5]:
            return Origin.from_stamp(config[STAMP])
    return None


def open_every_container(keras: ModuleType, origin: Origin) -> None:
    its_own, from_yaml = keras.models.load_model, keras.models.model_from_yaml

    @functools.wraps(its_own)
    def load_model(filepath: object, custom_objects: Settings | None = None, *args: bool, **kwargs: bool) -> object:
        if not isinstance(filepath, str | os.PathLike) or not os.path.lexists(filepath):
            # An open file, or a missing one: scripts catch the error that Keras raised for that.
            source = h5py_names.as_old(filepath) if isinstance(filepath, h5py.Group) else filepath
            return its_own(source, custom_objects, *args, **kwargs)
        with ExitStack() as stack:
            found = read_contents(filepath, stack)  # This refuses links that lead out of the file.
        if found.model is None or _is_its_own(keras, origin, found):
            return its_own(os.fspath(filepath), custom_objects, *args, **kwargs)
        path, objects = Path(filepath), {**keras.utils.generic_utils.get_custom_objects(), **(custom_objects or {})}
        compiles, stamp = args[0] if args else kwargs.get("compile", True), _stamp(found)
        is_of_this_era = stamp is not None and stamp.is_of_the_series_of(origin)
        if is_of_this_era and (model := saved_again.load(keras, path, found, objects, compiles)):
            return model
        warnings.warn(
            f"{origin} could not read {path}, so it is loaded as a model of tf_keras. That predicts, trains and saves, "
            "but cannot be joined with this Keras's layers. For that, pick the file's own release with --era.",
            stacklevel=2,
        )
        return foreign.load(keras, path, objects, compiles)

    @functools.wraps(from_yaml)
    def model_from_yaml(yaml_string: str, custom_objects: Mapping[str, object] | None = None) -> object:
        return keras.models.model_from_config(text.parse_yaml(yaml_string), custom_objects)

    replace_everywhere(its_own, load_model)
    replace_everywhere(from_yaml, model_from_yaml)
