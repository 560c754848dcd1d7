"""Global settings of the old Keras, which no file holds and the user's code may set or read."""

import re
from collections.abc import Iterator

import tf_keras

from legacy_opt.files import changes
from legacy_opt.files.config import functions
from legacy_opt.files.findings import Problem
from legacy_opt.files.source import Source
from legacy_opt.loading import outside_variables
from legacy_opt.loading.user_code import UserCode

K = tf_keras.backend
_READS_THE_FORMAT = re.compile(r"image_data_format|image_dim_ordering|resize_images|(\w*conv|pool)[23]d\w*|\w+[23]D\w*")


def other_epsilon(epsilon: float) -> Problem:
    return Problem(
        f"The code sets Keras's epsilon to {epsilon}. Losses, metrics, constraints and Lambda layers now "
        "use the default, 1e-7.",
        "Write the number where your own code reads `K.epsilon()`. For the rest, call "
        f"`keras.config.set_epsilon({epsilon})` and judge the result on your own data.",
    )


def fixed_phase(*, training_only: bool) -> Problem:
    return Problem(
        "The code calls `K.set_learning_phase`, which kept the dropout and BatchNormalization layers that came "
        "after it in that phase for good. Here they follow `fit` and `predict`.",
        "Remove that line. If the model was trained with it, call those layers with `training=False` or `True`.",
        training_only=training_only,
    )


def gaps(source: Source, code: UserCode) -> Iterator[Problem]:
    epsilons = [top.epsilon for top in code.top_levels if top.epsilon is not None]
    if epsilons and epsilons[-1] != K.epsilon():
        yield other_epsilon(epsilons[-1])
    is_fixed = any(top.sets_the_phase for top in code.top_levels) and not source.origin.has(changes.EAGER_EXECUTION)
    if is_fixed and any(layer.has_a_phase or layer.needs_code for layer in source.model.walk()):
        yield fixed_phase(training_only=False)
    yield from _of_the_data_format(source, code)


def _of_the_data_format(source: Source, code: UserCode) -> Iterator[Problem]:
    is_first = functions.data_formats_in(source.model) == {"channels_first"}
    old = code.data_format or ("channels_first" if is_first else None)
    if old in (None, K.image_data_format()) or code.built:
        return
    told = [
        code.find(layer.class_name)
        for layer in source.model.walk()
        if code.supplied.has_layer(layer.class_name) and layer.settings.keys() & {"data_format", "dim_ordering"}
    ]
    untold = [used for used in outside_variables.in_use(source, code) if used not in told]
    if any(map(_READS_THE_FORMAT.fullmatch, outside_variables.names_reached_from(untold))):
        yield Problem(
            f"Your code may follow Keras's global data format. That is {K.image_data_format()} now, and seems to "
            f"have been {old} for this model.",
            f"Begin your code with `K.set_image_data_format({old!r})`, or with the one that the model had.",
        )
