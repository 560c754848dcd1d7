"""What the statements of one of the user's modules did when it was imported."""

import ast
import functools
from pathlib import Path
from types import CodeType, ModuleType
from typing import NamedTuple, Self

import tf_keras

K = tf_keras.backend


class TopLevel(NamedTuple):
    """`epsilon` and `data_format` are Keras's global ones, where the module set them."""

    code: CodeType
    module: ModuleType
    epsilon: float | None
    data_format: str | None

    @classmethod
    def after_running(cls, code: CodeType, module: ModuleType) -> Self:
        sets_format = not {"set_image_data_format", "set_image_dim_ordering"}.isdisjoint(code.co_names)
        epsilon = K.epsilon() if "set_epsilon" in code.co_names else None
        return cls(code, module, epsilon, K.image_data_format() if sets_format else None)

    @property
    def sets_the_phase(self) -> bool:
        return "set_learning_phase" in self.code.co_names

    @property
    def path(self) -> Path:
        return Path(self.code.co_filename)

    @property
    def syntax(self) -> ast.Module:
        return _parsed(self.path.read_bytes())


@functools.lru_cache(maxsize=16)
def _parsed(source: bytes) -> ast.Module:
    """Several checks read each script, and none changes its tree."""
    return ast.parse(source)
