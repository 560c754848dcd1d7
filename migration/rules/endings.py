"""How each output of a model was made, as far as its loss and its metrics could see that."""

from collections.abc import Sequence

from legacy_opt.files import changes
from legacy_opt.files.config import outputs
from legacy_opt.files.config.graph import Ref
from legacy_opt.files.config.handing_on import Way, follow, may_hide_activation, seen_through
from legacy_opt.files.config.shapes import trace_shapes
from legacy_opt.files.source import Source
from legacy_opt.files.supplied import Supplied
from legacy_opt.files.weights import dtypes
from migration.rules.losses import Ending


def endings(source: Source, supplied: Supplied, masked: Sequence[bool], temporal: Sequence[bool]) -> list[Ending]:
    model = source.model
    dtype = "float64" if dtypes.floatx(model, source.weights) == "float64" else None
    return [
        _ending(source, supplied, ref)._replace(
            masked=is_masked,
            rank=None if shape is None else len(shape),
            temporal=by_step,
            dtype=dtype,
            width=shape[-1] if shape else None,
            open_axes=_open_axes([shape] if shape else [layer.input_shape or () for layer in model.layers]),
        )
        for ref, is_masked, shape, by_step in zip(
            outputs.output_refs(model), masked, trace_shapes(model).outputs, temporal, strict=True
        )
    ]


def _open_axes(shapes: Sequence[Sequence[int | None]]) -> list[int]:
    return sorted({axis for shape in shapes for axis, size in enumerate(shape) if size is None})


def _ending(source: Source, supplied: Supplied, ref: Ref) -> Ending:
    origin, trail = source.origin, follow(source.model, ref, supplied)
    bare = outputs.last_operation(*trail.place, supplied)
    has_logits = trail.has_logits(supplied)
    is_hidden = bool(trail.ways - seen_through(origin))
    if source.optimizer and source.optimizer.compiled_for_weights and origin.has(changes.WEIGHTS_HIDE_LOGITS):
        is_hidden = True
    seen = follow(source.model, ref, supplied, seen_through(origin) & {Way.ITSELF}).place
    operation = outputs.last_operation(*seen, supplied)
    looks_through_a_copy = Way.COPY in trail.ways & seen_through(origin) and not bare
    activation = trail.activation if looks_through_a_copy else outputs.final_activation(*seen)
    is_behind_noise = has_logits and bool(trail.ways - {Way.ITSELF})
    return Ending(
        operation.activation if operation else activation,
        hides_activation=may_hide_activation(*seen),
        is_probability=outputs.is_probability(*seen),
        operation=operation,
        behind_copy=has_logits and is_hidden,
        shows_logits_at_times=not is_hidden and (is_behind_noise or outputs.is_unrolled_sigmoid(*trail.place)),
        code=outputs.last_code(seen.model, seen.ref, supplied),
    )
