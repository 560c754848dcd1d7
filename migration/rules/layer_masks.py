"""Rules for the layers that a mask can reach, and for the states of recurrent ones."""

from dataclasses import replace

from legacy_opt.files import changes
from legacy_opt.files.config.layers import Family, names_in
from legacy_opt.files.config.unused_settings import fits_cudnn
from migration.rules.draft import Draft, Rule
from migration.rules.recipe import COMPAT, Recipe

_PLAIN_RNNS = ("RNN", "SimpleRNN", "GRU", "LSTM")


def _recurrent_mask(draft: Draft) -> bool:
    is_needed = draft.masked and (draft.takes_state or bool(draft.config.get("return_sequences")))
    return is_needed and draft.become(COMPAT, f"Masked{draft.kind}")


def _frozen_cell(draft: Draft) -> bool:
    return draft.config.get("trainable") is False and draft.become(COMPAT, f"Masked{draft.kind}")


def _even_rows(draft: Draft) -> bool:
    return draft.masked and draft.module != COMPAT and draft.become(COMPAT, f"Masked{draft.kind}")


def _merged_masks(draft: Draft) -> bool:
    if not draft.masked:
        return False
    if draft.kind == "Concatenate":
        return draft.become(COMPAT, "MaskedConcatenate")
    return draft.become(COMPAT, "MaskedMerge", mode=draft.kind.lower())


def _bidirectional_mask(draft: Draft) -> bool:
    is_needed = draft.masked and (draft.takes_state or bool(draft.config["layer"].config.get("return_sequences")))
    return is_needed and draft.become(COMPAT, "MaskedBidirectional")


def _carried_outputs(draft: Draft) -> bool:
    """In TensorFlow 2.0 and 2.1, the code path for layers that cuDNN could run forgot to zero."""
    forward, origin = draft.config["layer"], draft.origin
    carrying = [
        not origin.has(changes.BIDIRECTIONAL_ZEROES_MASKED_STEPS)
        or (origin.has(changes.CUDNN_PATH_CARRIES_OUTPUTS) and half.name in ("LSTM", "GRU") and fits_cudnn(half.config))
        for half in (forward, draft.config.get("backward_layer") or forward)
    ]
    has_steps = draft.masked and bool(forward.config.get("return_sequences"))
    return has_steps and any(carrying) and draft.become(COMPAT, draft.name, carry_outputs=all(carrying) or carrying)


def _zeroed_last_output(draft: Draft) -> bool:
    is_zeroed = draft.masked and draft.origin.has(changes.BIDIRECTIONAL_ZEROES_LAST_OUTPUT)
    if not is_zeroed or draft.config["layer"].config.get("return_sequences"):
        return False
    return draft.become(COMPAT, "MaskedBidirectional", zero_last_output=True)


def _rnn_in(draft: Draft) -> Recipe:
    return draft.config["layer"] if draft.kind == "Bidirectional" else Recipe(draft.module, draft.kind, draft.config)


def _with_options(draft: Draft, **options: bool) -> bool:
    """Make the RNN, or the one in a Bidirectional, our class with `options`."""
    rnn = _rnn_in(draft)
    if rnn.name not in _PLAIN_RNNS:
        return False
    if draft.kind != "Bidirectional":
        return draft.become(COMPAT, f"Masked{rnn.name}", **options)
    for key in ("layer", "backward_layer"):
        if (half := draft.config.get(key)) and half.name in _PLAIN_RNNS:
            draft.config[key] = replace(half, module=COMPAT, name=f"Masked{half.name}", config=half.config | options)
    return True


def _state_before_first_step(draft: Draft) -> bool:
    """Later on, the first state is the last output, and so is what a masked step repeats today."""
    settings = _rnn_in(draft).config
    has_state = draft.takes_state or settings.get("stateful")
    if not (draft.masked and has_state) or settings.get("unroll"):
        return False
    return not draft.origin.has(changes.MASKED_STEPS_REPEAT_OUTPUT) and _with_options(draft, start_from_state=True)


def _kept_state_first(draft: Draft) -> bool:
    if not (draft.takes_state and _rnn_in(draft).config.get("stateful")):
        return False
    return draft.origin.has(changes.KEPT_STATE_OVERRIDES_GIVEN) and _with_options(draft, prefer_kept_state=True)


def _quicker_halves(draft: Draft) -> bool:
    """Our GRU and LSTM are quicker than the stock ones, and cost nothing in a wrapper that is ours anyway."""
    return draft.module == COMPAT and _rnn_in(draft).name in ("GRU", "LSTM") and _with_options(draft)


def _softmax_ignores_mask(draft: Draft) -> bool:
    return (
        draft.masked and not draft.origin.has(changes.SOFTMAX_TAKES_MASK) and draft.become(COMPAT, "MaskBlindSoftmax")
    )


def _attention_ignores_mask(draft: Draft) -> bool:
    is_old = not draft.origin.has(changes.ATTENTION_TAKES_MASK)
    return draft.masked and is_old and draft.become(COMPAT, "MaskBlindMultiHeadAttention")


def _attention_keeps_masks(draft: Draft) -> bool:
    return draft.masked and draft.module != COMPAT and draft.become(COMPAT, "MaskKeepingMultiHeadAttention")


RULES = (
    Rule("merged-masks", names_in(Family.MERGE), _merged_masks, "a step stays masked if any input masks it"),
    Rule(
        "recurrent-mask",
        names_in(Family.RECURRENT) - {"CuDNNLSTM"},
        _recurrent_mask,
        "the mask counts beside an initial state, and goes on with the sequences; Keras 3 drops it",
    ),
    Rule(
        "frozen-cell",
        [f"ConvLSTM{rank}D" for rank in "123"],
        _frozen_cell,
        "a frozen ConvLSTM stays frozen; Keras 3 trains its cell",
        training_only=True,
    ),
    Rule(
        "bidirectional-mask",
        ["Bidirectional"],
        _bidirectional_mask,
        "the mask goes on with the sequences; Keras 3 drops it",
    ),
    Rule(
        "carried-outputs",
        ["Bidirectional"],
        _carried_outputs,
        "masked steps repeat the last output; Keras 3 zeroes them",
    ),
    Rule(
        "zeroed-last-output",
        ["Bidirectional"],
        _zeroed_last_output,
        "a direction that ends on a masked step gives zeros; Keras 3 gives its last output",
    ),
    Rule(
        "state-before-first-step",
        [*_PLAIN_RNNS, "Bidirectional"],
        _state_before_first_step,
        "masked steps at the start give the initial state; Keras 3 gives zeros",
    ),
    Rule(
        "kept-state-first",
        [*_PLAIN_RNNS, "Bidirectional"],
        _kept_state_first,
        "the initial state counts only until the layer has a state of its own; Keras 3 always takes it",
    ),
    Rule("quicker-halves", ["Bidirectional"], _quicker_halves),
    Rule("softmax-ignores-mask", ["Softmax"], _softmax_ignores_mask, "Softmax did not apply masks"),
    Rule(
        "attention-ignores-mask",
        ["MultiHeadAttention"],
        _attention_ignores_mask,
        "MultiHeadAttention did not apply masks",
    ),
    Rule(
        "attention-keeps-masks",
        ["MultiHeadAttention"],
        _attention_keeps_masks,
        "its inputs keep their masks for other layers; Keras 3 removes them",
    ),
    Rule(
        "even-rows",
        ["Softmax", "Attention", "AdditiveAttention"],
        _even_rows,
        "a row that is masked everywhere gets even weights; Keras 3 gives it none",
    ),
)
