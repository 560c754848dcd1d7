"""The few layers, activations and losses that Keras 3 dropped or changed.

A converted model uses one only where no stock construct gives the old numbers.
"""

from modern_opt.compat.activations import hard_sigmoid
from modern_opt.compat.dropped_layers import Highway, LocallyConnected, MaxoutDense
from modern_opt.compat.expression import Expression
from modern_opt.compat.losses import (
    ClippedCrossentropy,
    CosineProximity,
    MeanOverAllSteps,
    MeanOverNonzeroWeights,
    PlainHinge,
    WithoutLogits,
)
from modern_opt.compat.masking import MaskBlindMultiHeadAttention, MaskBlindSoftmax, MaskKeepingMultiHeadAttention
from modern_opt.compat.merging import MaskedConcatenate, MaskedMerge
from modern_opt.compat.metrics import FormulaMean, MaskedMetric, rounded_accuracy
from modern_opt.compat.named_model import NamedModel
from modern_opt.compat.normalization import BatchNormalization, FilterResponseNormalization, FoldedLayerNormalization
from modern_opt.compat.recurrent import CuDNNLSTM, MaskedBidirectional, TimeDistributed
from modern_opt.compat.regularizers import SumOverBatch
from modern_opt.compat.shared import Shared
from modern_opt.compat.side_outputs import SideOutputs
from modern_opt.compat.upsampling import CornerUpSampling2D

__all__ = [
    "BatchNormalization",
    "ClippedCrossentropy",
    "CornerUpSampling2D",
    "CosineProximity",
    "CuDNNLSTM",
    "Expression",
    "FilterResponseNormalization",
    "FoldedLayerNormalization",
    "FormulaMean",
    "Highway",
    "LocallyConnected",
    "MaskBlindMultiHeadAttention",
    "MaskBlindSoftmax",
    "MaskKeepingMultiHeadAttention",
    "MaskedBidirectional",
    "MaskedConcatenate",
    "MaskedMerge",
    "MaskedMetric",
    "MaxoutDense",
    "MeanOverAllSteps",
    "MeanOverNonzeroWeights",
    "NamedModel",
    "PlainHinge",
    "Shared",
    "SideOutputs",
    "SumOverBatch",
    "TimeDistributed",
    "WithoutLogits",
    "hard_sigmoid",
    "rounded_accuracy",
]  # fmt: skip
