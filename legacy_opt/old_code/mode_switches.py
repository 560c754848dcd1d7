"""The calls with which a script puts its whole process into or out of eager execution."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from unittest import mock

import tensorflow as tf

from legacy_opt.files.origin import Mode

_MODES = {
    "disable_eager_execution": Mode.GRAPH,
    "enable_eager_execution": Mode.EAGER,
    "disable_v2_behavior": Mode.WITHOUT_V2,
}


@contextmanager
def without_effect(tell: Callable[[Mode], None] = lambda mode: None) -> Iterator[None]:
    """Inside, such a call only names its mode to `tell`."""
    with ExitStack() as stack:
        for name, mode in _MODES.items():
            stack.enter_context(mock.patch.object(tf.compat.v1, name, lambda *args, mode=mode, **kwargs: tell(mode)))
        yield
