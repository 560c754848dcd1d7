"""Keeps the global settings of the calling program from changing what an old file means."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import tf_keras

from legacy_opt.files import changes
from legacy_opt.files.source import Source
from legacy_opt.files.weights import dtypes
from legacy_opt.loading.user_code import UserCode
from legacy_opt.settings import at_default, kept

K = tf_keras.backend


@contextmanager
def without_policy() -> Iterator[None]:
    """Layers whose config names no dtype get `floatx`, and not the program's mixed precision."""
    policies = tf_keras.mixed_precision
    before = policies.global_policy()
    if before.name in (K.floatx(), "_infer"):  # The latter is that of graph mode, when none was set.
        yield
        return
    policies.set_global_policy(None)
    try:
        yield
    finally:
        policies.set_global_policy(before)


@contextmanager
def global_dtype(name: str | None) -> Iterator[None]:
    """As after `set_floatx(name)`, or after `set_global_policy(name)` for mixed precision."""
    if name is None or not name.startswith("mixed"):
        with at_default(K.floatx, K.set_floatx, name or K.floatx()):
            yield
        return
    policies = tf_keras.mixed_precision
    with without_policy():
        policies.set_global_policy(name)
        try:
            yield
        finally:
            policies.set_global_policy(None)


def floatx_of(source: Source) -> AbstractContextManager[None]:
    """The `floatx` that a model was made under, where its optimizer has variables of that type."""
    floatx = dtypes.floatx(source.model, source.weights)
    if floatx == "float32" or source.origin.has(changes.OPTIMIZER_V2):
        return nullcontext()
    return at_default(K.floatx, K.set_floatx, floatx)


@contextmanager
def default_settings() -> Iterator[None]:
    """All of tf_keras's settings are as they come, whatever the program or its `keras.json` has chosen."""
    with (
        at_default(K.floatx, K.set_floatx, "float32"),
        at_default(K.epsilon, K.set_epsilon, 1e-7),
        at_default(K.image_data_format, K.set_image_data_format, "channels_last"),
        without_policy(),
    ):
        yield


@contextmanager
def settings_for(source: Source, code: UserCode) -> Iterator[None]:
    """The defaults, but for what the file and the code show of the old ones."""
    with (
        default_settings(),
        floatx_of(source),
        at_default(K.image_data_format, K.set_image_data_format, code.data_format or "channels_last"),
    ):
        yield


def settings_now() -> tuple[object, ...]:
    return K.floatx(), K.epsilon(), K.image_data_format()


@contextmanager
def undoing_changes() -> Iterator[None]:
    """For old code, which starts from the defaults, and may change them as if the process were its own."""
    policies = tf_keras.mixed_precision
    with (
        default_settings(),
        kept(K.floatx, K.set_floatx),
        kept(K.epsilon, K.set_epsilon),
        kept(K.image_data_format, K.set_image_data_format),
        kept(lambda: policies.global_policy().name.startswith("mixed"), lambda _: policies.set_global_policy(None)),
    ):
        yield
