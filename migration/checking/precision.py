"""Keeps a GPU from multiplying float32 as TF32, whose ten bits of precision would drown every tolerance."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import tensorflow as tf

from legacy_opt.settings import at_default


@contextmanager
def without_tf32() -> Iterator[None]:
    """Each framework that is loaded computes in full float32, and then gets its own setting back."""
    config = tf.config.experimental
    with ExitStack() as stack:
        stack.enter_context(
            at_default(config.tensor_float_32_execution_enabled, config.enable_tensor_float_32_execution, False)
        )
        if jax := sys.modules.get("jax"):
            stack.enter_context(jax.default_matmul_precision("highest"))
        if torch := sys.modules.get("torch"):
            for library in (torch.backends.cuda.matmul, torch.backends.cudnn):
                read, write = partial(getattr, library, "allow_tf32"), partial(setattr, library, "allow_tf32")
                stack.enter_context(at_default(read, write, False))
        yield
