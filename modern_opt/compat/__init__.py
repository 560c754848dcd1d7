"""The few layers, activations and losses that Keras 3 dropped or changed.

A converted model uses one only where no stock construct gives the old numbers.
"""

from modern_opt.compat.activations import hard_sigmoid
from modern_opt.compat.attention import (
    MaskBlindMultiHeadAttention,
    MaskBlindSoftmax,
    MaskedAdditiveAttention,
    MaskedAttention,
    MaskedSoftmax,
    MaskKeepingMultiHeadAttention,
)
from modern_opt.compat.augmentation import RandomContrast, RandomCrop
from modern_opt.compat.convolution import DilatedConv2DTranspose
from modern_opt.compat.dropped_layers import Highway, LocallyConnected, MaxoutDense
from modern_opt.compat.expression import Expression
from modern_opt.compat.feature_columns import DenseFeatures
from modern_opt.compat.losses import (
    ClippedCrossentropy,
    CosineProximity,
    IgnoringClass,
    MeanOverAllSteps,
    MeanOverNonzeroWeights,
    PlainHinge,
    SmoothedLabels,
    SumOverLastAxis,
    SumOverSamples,
    WithoutLogits,
)
from modern_opt.compat.masked_rnns import (
    MaskedBidirectional,
    MaskedConvLSTM1D,
    MaskedConvLSTM2D,
    MaskedConvLSTM3D,
    MaskedGRU,
    MaskedLSTM,
    MaskedRNN,
    MaskedSimpleRNN,
)
from modern_opt.compat.merging import MaskedConcatenate, MaskedMerge, MatmulDot
from modern_opt.compat.metrics import (
    AdjustedR2Score,
    AtNearestThreshold,
    FormulaMean,
    LabelWeightedAUC,
    MaskedMetric,
    MeanBatchLoss,
    SumOverSteps,
    UnmaskedMetric,
    categorical_accuracy_of_logits,
    rounded_accuracy,
    sparse_categorical_accuracy_of_logits,
)
from modern_opt.compat.missing_loss import MissingLoss
from modern_opt.compat.named_model import NamedModel
from modern_opt.compat.normalization import (
    BatchNormalization,
    FilterResponseNormalization,
    FoldedLayerNormalization,
    MeanFirstInversion,
)
from modern_opt.compat.phase import FixedPhase
from modern_opt.compat.pooling import ShiftedPooling
from modern_opt.compat.recurrent import CuDNNLSTM, TimeDistributed
from modern_opt.compat.regularizers import CastPenalty, SumOverBatch
from modern_opt.compat.shared import Shared
from modern_opt.compat.side_outputs import SideOutputs
from modern_opt.compat.ties import TiedGlobalMaxPooling, TiedMaxPooling
from modern_opt.compat.unbounded import ReflectingReLU, StrongGaussianNoise
from modern_opt.compat.upsampling import CornerUpSampling2D

__all__ = [
    "AdjustedR2Score",
    "AtNearestThreshold",
    "BatchNormalization",
    "CastPenalty",
    "ClippedCrossentropy",
    "CornerUpSampling2D",
    "CosineProximity",
    "CuDNNLSTM",
    "DenseFeatures",
    "DilatedConv2DTranspose",
    "Expression",
    "FilterResponseNormalization",
    "FixedPhase",
    "FoldedLayerNormalization",
    "FormulaMean",
    "Highway",
    "IgnoringClass",
    "LabelWeightedAUC",
    "LocallyConnected",
    "MaskBlindMultiHeadAttention",
    "MaskBlindSoftmax",
    "MaskKeepingMultiHeadAttention",
    "MaskedAdditiveAttention",
    "MaskedAttention",
    "MaskedBidirectional",
    "MaskedConcatenate",
    "MaskedConvLSTM1D",
    "MaskedConvLSTM2D",
    "MaskedConvLSTM3D",
    "MaskedGRU",
    "MaskedLSTM",
    "MaskedMerge",
    "MaskedMetric",
    "MaskedRNN",
    "MaskedSimpleRNN",
    "MaskedSoftmax",
    "MatmulDot",
    "MaxoutDense",
    "MeanBatchLoss",
    "MeanFirstInversion",
    "MeanOverAllSteps",
    "MeanOverNonzeroWeights",
    "MissingLoss",
    "NamedModel",
    "PlainHinge",
    "RandomContrast",
    "RandomCrop",
    "ReflectingReLU",
    "Shared",
    "ShiftedPooling",
    "SideOutputs",
    "SmoothedLabels",
    "StrongGaussianNoise",
    "SumOverBatch",
    "SumOverLastAxis",
    "SumOverSamples",
    "SumOverSteps",
    "TiedGlobalMaxPooling",
    "TiedMaxPooling",
    "TimeDistributed",
    "UnmaskedMetric",
    "WithoutLogits",
    "categorical_accuracy_of_logits",
    "hard_sigmoid",
    "rounded_accuracy",
    "sparse_categorical_accuracy_of_logits",
]
