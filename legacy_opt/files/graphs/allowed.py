"""The allow-list: the operations of a TensorFlow graph that are pure mathematics, and that Keras 3 can express."""

from typing import NamedTuple


class Allowed(NamedTuple):
    """What a program keeps of one type of operation.

    Attributes:
        attributes: Those that decide its result.
        sizes: The places of the inputs that give shapes or axes. JAX needs them to depend on no data.
        outputs: The names of its outputs, if it returns several. One name stands for a list of them.
    """

    attributes: tuple[str, ...] = ()
    sizes: tuple[int, ...] = ()
    outputs: tuple[str, ...] = ()


def _each(names: str, attributes: str = "", sizes: tuple[int, ...] = (), outputs: str = "") -> dict[str, Allowed]:
    return dict.fromkeys(names.split(), Allowed(tuple(attributes.split()), sizes, tuple(outputs.split())))


_CONVOLUTION = "strides padding explicit_paddings data_format dilations"
DRAWS = _each("RandomStandardNormal RandomUniform TruncatedNormal", "dtype", (0,))
LISTS = {
    **_each("TensorListFromTensor TensorListGetItem TensorListSetItem TensorListStack", "element_dtype"),
    **_each("TensorListReserve", "element_dtype", (1,)),
}
OF_SHAPES = _each("Rank Shape Size", "out_type")
"""Their results depend on no data."""
OPERATIONS = {
    **DRAWS,
    **LISTS,
    **OF_SHAPES,
    **_each(
        "Abs Acos Asin Atan Ceil Cos Cosh Elu Erf Erfc Exp Expm1 Floor IsFinite IsInf IsNan L2Loss Log Log1p "
        "LogSoftmax LogicalNot Neg OnesLike Reciprocal Relu Relu6 Round Rsqrt Selu Sigmoid Sign Sin Sinh Softmax "
        "Softplus Softsign Sqrt Square StopGradient Tan Tanh ZerosLike"
    ),
    **_each(
        "AddN AddV2 Atan2 DivNoNan Equal FloorDiv FloorMod GatherNd Greater GreaterEqual Less LessEqual LogicalAnd "
        "LogicalOr Maximum Minimum Mul MulNoNan NotEqual Pow RealDiv Select SelectV2 SquaredDifference Sub "
        "TensorScatterAdd TensorScatterUpdate Xlogy"
    ),
    **_each("All Any Max Mean Min Prod Sum", "keep_dims", (1,)),
    **_each("ArgMax ArgMin", "output_type", (1,)),
    **_each("AvgPool MaxPool", "ksize strides padding data_format"),
    **_each("BatchMatMulV2", "adj_x adj_y"),
    **_each("BatchToSpaceND SpaceToBatchND", sizes=(1, 2)),
    **_each("BiasAdd", "data_format"),
    **_each("BroadcastArgs", sizes=(0, 1)),
    **_each("BroadcastTo ExpandDims Pad PadV2 Reshape ReverseV2 Tile Transpose", sizes=(1,)),
    **_each("Cast", "DstT"),
    **_each("ConcatV2", sizes=(-1,)),
    **_each("Conv2D DepthwiseConv2dNative", _CONVOLUTION),
    **_each("Conv2DBackpropInput", _CONVOLUTION, (0,)),
    **_each("Conv3D", "strides padding data_format dilations"),
    **_each("Cumprod Cumsum", "exclusive reverse", (1,)),
    **_each("DepthToSpace SpaceToDepth", "block_size data_format"),
    **_each("Einsum", "equation"),
    **_each("ExtractImagePatches", "ksizes strides rates padding"),
    **_each("Fill", sizes=(0,)),
    **_each(
        "FusedBatchNormV3",
        "epsilon exponential_avg_factor data_format is_training",
        outputs="y batch_mean batch_variance reserve_space_1 reserve_space_2 reserve_space_3",
    ),
    **_each("GatherV2", "batch_dims", (2,)),
    **_each("LRN", "depth_radius bias alpha beta"),
    **_each("LeakyRelu", "alpha"),
    **_each("MatMul", "transpose_a transpose_b"),
    **_each("MatrixBandPart Roll Slice", sizes=(1, 2)),
    **_each("MatrixDiagV3", sizes=(1, 2, 3)),
    **_each("MatrixDiagPartV3", sizes=(1,)),
    **_each("MirrorPad", "mode", (1,)),
    **_each("OneHot", "axis", (1,)),
    **_each("Pack", "axis"),
    **_each("Range", sizes=(0, 1, 2)),
    **_each("ResizeBilinear ResizeNearestNeighbor", "align_corners half_pixel_centers", (1,)),
    **_each("ScatterNd UnsortedSegmentSum", sizes=(2,)),
    **_each("SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits", outputs="loss backprop"),
    **_each("Split", "num_split", (0,), "output"),
    **_each("SplitV", "num_split", (1, 2), "output"),
    **_each("Squeeze", "squeeze_dims"),
    **_each("StridedSlice", "begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask", (1, 2, 3)),
    **_each("TopKV2", sizes=(1,), outputs="values indices"),
    **_each("Unpack", "num axis", outputs="output"),
}
SYNONYMS = {
    "Add": "AddV2", "BatchMatMul": "BatchMatMulV2", "BatchMatMulV3": "BatchMatMulV2",
    "FusedBatchNorm": "FusedBatchNormV3", "FusedBatchNormV2": "FusedBatchNormV3",
    "Inv": "Reciprocal", "PreventGradient": "StopGradient", "Rint": "Round",
}  # fmt: skip
RENAMED = {"squeeze_dims": "axis"}
"""Attributes that TensorFlow's own functions call otherwise."""
UNUSED_OUTPUTS = {"FusedBatchNormV3": 3, "SoftmaxCrossEntropyWithLogits": 1, "SparseSoftmaxCrossEntropyWithLogits": 1}
"""The place from which outputs only serve TensorFlow's own gradient."""
COPIES = ("CheckNumerics", "EnsureShape", "Identity", "IdentityN", "PlaceholderWithDefault", "Snapshot")
CALLS = ("PartitionedCall", "StatefulPartitionedCall")
PYTHON = ("EagerPyFunc", "PyFunc", "PyFuncStateless")
