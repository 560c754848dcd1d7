"""The global settings of an era. They are for a process that is the old code's alone."""

from collections.abc import Callable
from types import ModuleType

import numpy as np
import tensorflow as tf
import tf_keras

from legacy_opt import tf_private
from legacy_opt.old_code.era import Era
from legacy_opt.old_code.libraries.table import Libraries


def prepare(era: Era) -> None:
    np.set_printoptions(legacy="1.25")  # A list of losses prints as numbers, and not as `np.float32(0.5)`.
    if era.is_tf1:
        # `disable_v2_behavior` would also have tf_keras read files with other classes than `legacy_opt` corrects.
        for feature in (
            "eager_execution",
            "v2_tensorshape",
            "resource_variables",
            "control_flow_v2",
            "tensor_equality",
        ):
            getattr(tf.compat.v1, f"disable_{feature}")()
        tf_private.restore_tf1_variables()
        tf_private.fit_rnns_to_tf1_loops()


def prepare_imitation() -> None:
    """Standalone Keras left the shape on each tensor, and custom layers read it."""
    tf_private.give_tensors_keras_shapes()


def libraries(era: Era, import_module: Callable[..., ModuleType]) -> Libraries:
    # With no other code to protect, stock layers may see what the script registers.
    return Libraries(era, tf_keras.utils.get_custom_objects(), import_module)
