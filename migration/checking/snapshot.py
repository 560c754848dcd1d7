"""The values of variables, to go back to. Those of a large model wait on disk, since memory is what limits a check."""

import pickle
import tempfile
import weakref
from collections.abc import Sequence

import keras

from legacy_opt.errors import MigrationError

_MOST_IN_MEMORY = 2**26


class Snapshot:
    def __init__(self, variables: Sequence[keras.Variable]) -> None:
        self._file = tempfile.SpooledTemporaryFile(_MOST_IN_MEMORY)  # noqa: SIM115  (it lives as long as this object)
        weakref.finalize(self, self._file.close)
        self._variables = list(variables)
        try:
            for variable in variables:
                pickle.dump(keras.ops.convert_to_numpy(variable), self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
        except OSError as error:
            raise MigrationError(
                f"The check cannot keep a copy of the weights in {tempfile.gettempdir()}: {error.strerror}.",
                "Set TMPDIR to a folder with room for the model.",
            ) from error

    def restore(self) -> None:
        self._file.seek(0)
        for variable in self._variables:
            variable.assign(pickle.load(self._file))
