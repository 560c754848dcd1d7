"""Applies the rules for one layer, in order."""

from dataclasses import replace

from legacy_opt.files.findings import Problem
from migration.rules import (
    ecosystem,
    layer_arguments,
    layer_masks,
    layer_mathematics,
    layer_parts,
    layer_penalties,
    layer_preprocessing,
)
from migration.rules.draft import Draft, NotConvertibleError

LAYER_RULES = (
    *layer_parts.RULES,
    *layer_arguments.RULES,
    *ecosystem.RULES,
    *layer_masks.RULES,
    *layer_mathematics.RULES,
    *layer_penalties.RULES,
    *layer_preprocessing.RULES,
)


def apply_rules(draft: Draft, where: str, *, stock: bool) -> None:
    """`where` is the layer's old name. With `stock`, rules that only training needs are reported as drift."""
    try:
        for rule in LAYER_RULES:
            if rule.kinds is not None and draft.kind not in rule.kinds:
                continue
            if stock and rule.training_only:
                if rule.apply(replace(draft, config=dict(draft.config))):
                    draft.findings.drift(f"With stock classes, {where!r} trains differently. Before, {rule.reason}.")
            elif rule.apply(draft) and rule.reason:
                draft.findings.applied(rule.name, rule.reason, where)
    except NotConvertibleError as error:
        draft.findings.block(Problem(f"Layer {where!r} {error}."))
