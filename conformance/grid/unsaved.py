"""Arguments that a release took and did not save, in models where nothing else points to them.

The file is then the same as without the argument, so no reader can be right for both. docs/models.md lists them.
"""

import re
from collections.abc import Sequence

from conformance.design import Design, Form, Step
from legacy_opt.files import changes
from legacy_opt.files.changes import Releases, since, until
from legacy_opt.files.origin import Origin

_UNSAVED = {
    r"Attention\(causal=True": since(2, 10),
    r"L\.(Max|Average)Pooling1D\(data_format": Releases((1, 12), (1, 13)),
    r"SeparableConv2D\(.*dilation_rate": until(1, 5),
    r"Cell\(\d, activity_regularizer": since(2, 0),
    r"AUC\(from_logits=True": Releases((2, 5), (2, 10)),  # The grid has it after a sigmoid.
}


def hides_statistics(design: Design, origin: Origin) -> bool:
    """Without the fused kernel, the moving variance lacks a correction.

    No release saved `fused` or `synchronized`. Standalone Keras fused images on TensorFlow 1 alone, and those with
    the channels first only on a GPU. No file tells either, and we assume both. A design does not say which layer gets
    an image, so any image in it counts.
    """
    normalizing = [step.layer for step in _all_steps(design.steps) if "BatchNormalization" in step.layer]
    forms = {found.form for found in design.inputs} | {step.takes for step in _all_steps(design.steps)}
    was_unfused = any(origin.runs_on >= (2, 0) or "axis=1" in layer for layer in normalizing)
    has_fused_off = any(re.search("fused=False|synchronized=True", layer) for layer in normalizing)
    return has_fused_off or (origin.standalone and Form.IMAGE in forms and was_unfused)


def _all_steps(steps: Sequence[Step]) -> list[Step]:
    return [found for step in steps for found in (step, *_all_steps(step.inner))]


def leaves_a_trace(source: str, origin: Origin) -> bool:
    # They saved the call without its tensor, and without the layers that made it.
    if ", mask=L." in source and (origin.tensorflow is None or origin.tensorflow in until(1, 15)):
        return False
    if "mask=lambda" in source and not origin.has(changes.LAMBDA_SAVES_ITS_MASK):
        return False
    took_states_apart = origin.tensorflow == (1, 6) or (origin.standalone and origin.keras_version == "2.1.3")
    if took_states_apart and re.search(r"Bidirectional.*initial_state", source):
        return False
    return not any(
        re.search(pattern, source) and origin.tensorflow and origin.tensorflow in releases
        for pattern, releases in _UNSAVED.items()
    )
