"""What BERT's AdamWeightDecay never saved. Hugging Face and the Model Garden each had a class of that name."""

import json
from collections.abc import Iterator

from legacy_opt.files.config import catalog
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.tree import arguments_of
from legacy_opt.files.findings import Option, Problem
from legacy_opt.files.training.optimizer_spec import OptimizerSpec

_EXCLUDED = ["LayerNorm", "layer_norm", "bias"]
"""What `create_optimizer` spared, in both libraries."""
_EPSILON_OF_THE_GARDEN = 1e-6


def fill_in(spec: OptimizerSpec) -> Iterator[Problem]:
    """Take for `spec` what the likelier library's `create_optimizer` would have set. Yields a gap if that matters."""
    if spec.unknown or not any(catalog.WARM_UP in _schedules_of(part) or _is_berts(part) for part in spec.chain):
        return
    core, config = spec.core, dict(spec.core.saved["config"])
    is_gardens = core.settings.get("epsilon") == _EPSILON_OF_THE_GARDEN
    guessed: Settings = {}
    if _is_berts(core) and not spec.given_by_user:
        if core.settings["weight_decay"] and "exclude_from_weight_decay" not in config:
            guessed["exclude_from_weight_decay"] = _EXCLUDED
        if "global_clipnorm" not in config:
            guessed["global_clipnorm"] = float(is_gardens)
    rate = core.settings.get("learning_rate")
    if catalog.WARM_UP in _schedules_of(core) and "restarts_count" not in arguments_of(rate):
        arguments = arguments_of(rate) | {"restarts_count": not is_gardens}
        guessed["learning_rate"] = {"class_name": catalog.WARM_UP, "config": arguments}
    core.settings |= guessed
    if guessed:
        library = "the Model Garden" if is_gardens else "Hugging Face"
        where = "--optimizer" if core is spec else "the inner optimizer in --optimizer"
        whole = {"class_name": core.name, "config": config | guessed}
        yield Problem(
            f"{core.name} did not save which weights decay, its clipping, or whether its schedule counts anew after "
            f"the warm-up. They are taken to be those of `create_optimizer` of {library}.",
            f"Confirm or correct them, with this config for {where}: {json.dumps(whole)}",
            (Option.OPTIMIZER,),
        )


def _is_berts(spec: OptimizerSpec) -> bool:
    return spec.name == "AdamWeightDecay"


def _schedules_of(spec: OptimizerSpec) -> list[str]:
    return catalog.schedules_in(spec.settings.get("learning_rate"))
