"""Rules for what a layer's regularizers add to the loss."""

from legacy_opt.files import changes
from migration.rules.draft import Draft, Rule
from migration.rules.recipe import COMPAT, ModelRecipe, Recipe, named_in

_ACTIVITY = "activity_regularizer"


def _wrap(draft: Draft, keys: list[str], wrapper: str) -> bool:
    """Puts the regularizers that the layer has under these keys into the compat class `wrapper`."""
    if draft.kind == "ActivityRegularization" and _ACTIVITY not in draft.config:  # It takes only numbers.
        penalty = Recipe("keras.regularizers", "L1L2", {key: draft.config.pop(key, 0.0) for key in ("l1", "l2")})
        draft.become("keras.layers", "Activation", activation="linear", activity_regularizer=penalty)
    given = [key for key in keys if draft.config.get(key)]
    for key in given:
        draft.config[key] = Recipe(COMPAT, wrapper, {"regularizer": draft.config[key]})
    return bool(given)


def _summed_activity(draft: Draft) -> bool:
    return not draft.origin.has(changes.ACTIVITY_PENALTY_IS_AVERAGED) and _wrap(draft, [_ACTIVITY], "SumOverBatch")


def _cast_penalty(draft: Draft) -> bool:
    dtype = str(draft.config.get("dtype"))
    if "float" not in dtype or dtype == "float32":
        return False
    of_weights = [] if dtype.startswith("mixed_") else [key for key in draft.config if key.endswith("_regularizer")]
    return _wrap(draft, list({_ACTIVITY, *of_weights}), "CastPenalty")


def _second_run(draft: Draft) -> bool:
    """Before TensorFlow 2.2, such penalties were miscounted in ways that `old_faults` reports."""
    inner, origin = draft.config["layer"], draft.origin
    is_penalized = isinstance(inner, ModelRecipe) and any(
        isinstance(part, Recipe) and (part.name == "ActivityRegularization" or part.config.get(_ACTIVITY))
        for part in named_in(inner)
    )
    earlier_faults = (changes.DISTRIBUTED_MODELS_LOSE_ACTIVITY, changes.DISTRIBUTED_MODELS_AVERAGE_ACTIVITY)
    if not is_penalized or any(map(origin.has, earlier_faults)):
        return False
    phase = "inference" if origin.has(changes.DISTRIBUTED_MODELS_UPDATE_ONCE) else "same_phase"
    return draft.become(COMPAT, "TimeDistributed", second_run=phase)


RULES = (
    Rule(
        "summed-activity",
        None,
        _summed_activity,
        "activity penalties sum over the batch; Keras 3 averages",
        training_only=True,
    ),
    Rule(
        "cast-penalty",
        None,
        _cast_penalty,
        "a penalty in another precision is cast for the loss; Keras 3 fails on it",
        training_only=True,
    ),
    Rule(
        "second-run",
        ["TimeDistributed"],
        _second_run,
        "a wrapped model runs twice, so that its activity penalties count twice",
        training_only=True,
    ),
)
