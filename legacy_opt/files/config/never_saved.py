"""Settings that a layer had, and that its release left out of the file."""

from legacy_opt.files import changes
from legacy_opt.files.config.tree import Model
from legacy_opt.files.findings import Problem
from legacy_opt.files.origin import Origin


def unknown_interpolation(model: Model, origin: Origin) -> list[Problem]:
    layers = [layer for layer in model.walk() if layer.kind == "UpSampling2D" and "interpolation" not in layer.settings]
    if not layers or not origin.has(changes.LOSES_INTERPOLATION):
        return []
    cause = (
        f"This tf.keras did not save the interpolation of UpSampling2D, as in layer {layers[0].name!r}. "
        "It is taken to be nearest, which was the default."
    )
    remedy = (
        'Save the architecture as JSON, add "interpolation" to each such layer as your code had it, '
        "then convert that with --saved-by, and with this file as --weights."
    )
    return [Problem(cause, remedy)]
