import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

import tensorflow as tf
import tf_keras

from legacy_opt.errors import MigrationError
from legacy_opt.old_code import source_text
from legacy_opt.old_code.era import choose
from legacy_opt.old_code.importer import Importer


def run_script(path: Path, arguments: Sequence[str], era: str | None = None) -> None:
    """Run an old script as `python SCRIPT ARGUMENTS` did. It takes over the process."""
    if not path.is_file():
        raise MigrationError(f"{path} is not a file.", "Name the Python script to run.")
    folder, text = path.resolve().parent, source_text.read(path)
    helpers = [file for file in folder.glob("*.py") if f"import {file.stem}" in text or f"from {file.stem} " in text]
    chosen = choose(era, "\n".join([text, *map(source_text.read, helpers)]))
    # With no other code to protect, stock layers may see what the script registers.
    importer = Importer(chosen, [folder], tf_keras.utils.get_custom_objects())
    if importer.era.is_tf1:
        tf.compat.v1.disable_eager_execution()
        tf.compat.v1.experimental.output_all_intermediates(True)  # See `tf_private.differentiable_loops`.
    main = sys.modules["__main__"] = importer.modules["__main__"] = ModuleType("__main__")
    sys.argv = [str(path), *arguments]
    importer.execute(path, main)
