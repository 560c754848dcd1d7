"""Keeps the global settings of the calling program from changing what an old file means."""

from collections.abc import Iterator
from contextlib import contextmanager

import keras
from keras import config

from legacy_opt.settings import at_default


@contextmanager
def default_settings() -> Iterator[None]:
    """Keras 3's settings are as they come, whatever the program or its `keras.json` has chosen."""
    with (
        at_default(config.dtype_policy, config.set_dtype_policy, keras.DTypePolicy("float32")),
        at_default(config.floatx, config.set_floatx, "float32"),
        at_default(config.epsilon, config.set_epsilon, 1e-7),
        at_default(config.image_data_format, config.set_image_data_format, "channels_last"),
    ):
        yield
