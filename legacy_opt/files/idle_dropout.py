"""A Dropout with the rate 0 between a softmax or sigmoid and its cross-entropy.

In training, some releases of TensorFlow 2 gave back its very input, and others a copy. That decided whether the
loss found the logits, and neither engine repeats it.
"""

from collections.abc import Iterator

from legacy_opt.files import changes
from legacy_opt.files.concerns.traits import loss_class
from legacy_opt.files.config import handing_on, outputs
from legacy_opt.files.findings import Problem
from legacy_opt.files.source import Source
from legacy_opt.files.supplied import Supplied


def gaps(source: Source, supplied: Supplied) -> Iterator[Problem]:
    if source.objectives is None or not source.origin.has(changes.EAGER_EXECUTION):
        return
    for loss, ref in zip(source.objectives.losses, outputs.output_refs(source.model), strict=False):
        if loss is None or loss_class(loss) not in changes.CROSSENTROPIES:
            continue
        trail = handing_on.follow(source.model, ref, supplied)
        if not trail.has_logits(supplied):
            continue
        for layer, way in trail.passed.items():
            if way is handing_on.Way.COPY and layer.settings.get("rate") == 0:
                cause = (
                    f"Layer {layer.name!r} drops nothing, but decided whether the cross-entropy after it clipped in "
                    "training. The loss of a confidently wrong sample may differ now."
                )
                yield Problem(cause, "Remove that layer, and the loss does not clip.", training_only=True)
