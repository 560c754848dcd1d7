"""BERT's optimizer and schedule, as Hugging Face and the Model Garden had them, on tf_keras."""

from legacy_opt.bert.adam_weight_decay import AdamWeightDecay
from legacy_opt.bert.warm_up import WarmUp

__all__ = ["AdamWeightDecay", "WarmUp"]
