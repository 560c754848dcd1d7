"""The clipping of gradients, as each generation of optimizers meant it."""

from legacy_opt.files import changes
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.findings import Findings, Problem
from legacy_opt.files.origin import Origin
from legacy_opt.files.training.optimizer_spec import OptimizerSpec, clips_each_tensor
from legacy_opt.files.training.optimizers import Generation

CLIPPING = ("clipnorm", "global_clipnorm", "clipvalue")


def clipping(spec: OptimizerSpec, origin: Origin, findings: Findings, *, has_tables: bool) -> Settings:
    """The limits in Keras 3's terms, and their order where that matters. Tables get sparse gradients."""
    limits: Settings = {key: float(spec.settings[key]) for key in CLIPPING if spec.settings.get(key, 0) > 0}
    order = ["clipnorm", "global_clipnorm", "clipvalue", "sum_rows"]
    if (zeros := spec.limits_of_zero) and not spec.ignored_its_clipping(origin):
        cause = f"The `{zeros[0]}` of {spec.name} is 0, which left no gradient. In Keras 3 it means no limit."
        findings.gap(
            Problem(cause, "The model will now learn. To keep it still, freeze its layers.", training_only=True)
        )
    if spec.generation is Generation.KERAS_211:
        limits = dict(list(limits.items())[:1])
    elif spec.generation is Generation.GET_UPDATES:
        # AdaBound was written for tf.keras, whichever Keras saved it.
        is_per_tensor = spec.name == "AdaBound" or clips_each_tensor(origin)
        if "clipnorm" in limits and not is_per_tensor:
            limits["global_clipnorm"] = limits.pop("clipnorm")
            findings.applied("global-clipnorm", "this Keras's clipnorm limited the norm of all gradients together")
        order = _order_of_get_updates(limits, origin, is_per_tensor=is_per_tensor)
    elif limits and spec.ignored_its_clipping(origin):
        reason = "in eager execution, TensorFlow 1.15 to 2.1 saved clipnorm and clipvalue, but never applied them"
        if spec.applied_by_hand:
            reason = "before TensorFlow 2.4, the `apply_gradients` in your step ignored clipnorm and clipvalue"
        findings.applied("ignored-clipping", reason)
        return {}
    elif origin.has(changes.CLIPS_VALUES_FIRST):
        order = ["clipvalue", "clipnorm", "global_clipnorm", "sum_rows"]
    if len(limits) > 1:
        findings.applied("two-kinds-of-clipping", "stock Keras 3 takes one kind of clipping")
    return limits | {"clip_order": order} if len(limits) > 1 or (limits and has_tables) else limits


def _order_of_get_updates(limits: Settings, origin: Origin, *, is_per_tensor: bool) -> list[str]:
    if "clipvalue" in limits and origin.has(changes.CLIP_BY_VALUE_KEEPS_ROWS):
        return ["clipnorm", "global_clipnorm_of_sums", "clipvalue", "sum_rows"]
    if is_per_tensor and origin.has(changes.CLIP_BY_NORM_KEEPS_ROWS):
        return ["clipnorm", "sum_rows", "global_clipnorm", "clipvalue"]
    return ["sum_rows", "clipnorm", "global_clipnorm", "clipvalue"]
