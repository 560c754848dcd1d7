"""BERT's optimizer and schedule, as Hugging Face and the Model Garden had them, for Keras 3."""

from modern_opt.bert.adam_weight_decay import AdamWeightDecay
from modern_opt.bert.warm_up import WarmUp

__all__ = ["AdamWeightDecay", "WarmUp"]
