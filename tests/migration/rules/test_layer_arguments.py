import pytest

from migration.rules.recipe import Recipe
from tests.support.rules import after, refusal_of


def test_graph_arguments():
    before = {"units": 2, "batch_input_shape": [None, 3], "dynamic": False, "input_length": 3}
    assert after("Dense", before) == ("keras.layers.Dense", {"units": 2})


def test_unused_kernel_arguments():
    before = {"groups": 1, "filters": 2, "kernel_constraint": None}
    assert after("DepthwiseConv2D", before) == ("keras.layers.DepthwiseConv2D", {})
    assert after("SeparableConv1D", before) == ("keras.layers.SeparableConv1D", {"filters": 2})
    assert after("Conv2DTranspose", before)[1] == {"filters": 2, "kernel_constraint": None}
    assert after("Conv2D", before)[1] == {"groups": 1, "filters": 2, "kernel_constraint": None}
    assert "`groups`" in refusal_of("Conv2DTranspose", {"groups": 2})


def test_stride_with_dilation():
    assert "a stride and a dilation" in refusal_of("SeparableConv2D", {"strides": [2, 2], "dilation_rate": [1, 2]})
    strided = {"strides": [2, 2], "dilation_rate": [1, 1]}
    assert after("DepthwiseConv2D", strided) == ("keras.layers.DepthwiseConv2D", strided)


def test_rnn_arguments():
    before = {"implementation": 2, "time_major": False, "enable_caching_device": True, "unroll": True}
    assert after("LSTM", before) == ("keras.layers.LSTM", {"unroll": True})
    assert after("ConvLSTM2D", before) == ("keras.layers.ConvLSTM2D", {})
    assert after("GRUCell", {"implementation": 1}) == ("keras.layers.GRUCell", {})
    assert "`constants`" in refusal_of("RNN", {"num_constants": 1})


def test_one_axis():
    assert after("BatchNormalization", {"axis": [3], "fused": True}) == ("keras.layers.BatchNormalization", {"axis": 3})
    assert "several axes" in refusal_of("BatchNormalization", {"axis": [1, 2]})
    assert "virtual_batch_size" in refusal_of("BatchNormalization", {"virtual_batch_size": 4})


def test_negative_slope():
    assert after("LeakyReLU", {"alpha": 0.1}) == ("keras.layers.LeakyReLU", {"negative_slope": 0.1})
    assert after("LeakyReLU", {}) == ("keras.layers.LeakyReLU", {"negative_slope": 0.3})


def test_sparse_embedding():
    assert after("Embedding", {"sparse": False}) == ("keras.layers.Embedding", {})
    assert "sparse" in refusal_of("Embedding", {"sparse": True})


def test_attention_shapes():
    before = {"key_dim": 2, "query_shape": [1], "key_shape": [1], "value_shape": [1], "softmax_robust_masking": False}
    assert after("MultiHeadAttention", before) == ("keras.layers.MultiHeadAttention", {"key_dim": 2})


def test_spatial_dropout_arguments():
    before = {"rate": 0.5, "trainable": True, "noise_shape": None}
    assert after("SpatialDropout2D", before) == ("keras.layers.SpatialDropout2D", {"rate": 0.5})
    assert after("Dropout", before)[1] == {"rate": 0.5, "trainable": True, "noise_shape": None}


def test_random_generator():
    assert after("RandomFlip", {"seed": 1, "rng_type": "stateful"}) == ("keras.layers.RandomFlip", {"seed": 1})


def test_softmax_masking():
    assert after("Softmax", {"axis": 1, "robust_masking": False}) == ("keras.layers.Softmax", {"axis": 1})


@pytest.mark.parametrize(
    ("kind", "before", "wanted"),
    [
        ("Hashing", {"num_bins": 3, "trainable": True, "dtype": "int64"}, {"num_bins": 3}),
        ("Discretization", {"bin_boundaries": [0], "num_bins": 2}, {"bin_boundaries": [0], "num_bins": None}),
        ("StringLookup", {"pad_to_max_tokens": True, "vocabulary_dtype": "string"}, {}),
        (
            "IntegerLookup",
            {"output_mode": "count", "pad_to_max_tokens": True},
            {"output_mode": "count", "pad_to_max_tokens": True},
        ),
    ],
)
def test_preprocessing_arguments(kind, before, wanted):
    assert after(kind, before) == (f"keras.layers.{kind}", wanted)


def test_preprocessing_that_keras_3_cannot_do_is_refused():
    assert "ragged" in refusal_of("TextVectorization", {"ragged": True})
    assert "tf-idf" in refusal_of("CategoryEncoding", {"output_mode": "tf_idf"})
    assert "no bin boundaries" in refusal_of("Discretization", {"num_bins": 3})


def test_identity():
    assert after("Layer", {"name": "a"}) == ("keras.layers.Identity", {"name": "a"})


@pytest.mark.parametrize("kind", ["RandomHeight", "RandomWidth"])
def test_resizing_augmentation(kind):
    assert refusal_of(kind, {}).startswith(f"Layer 'layer' is a {kind}, which Keras 3 dropped.")


def test_thresholded_relu():
    assert after("ThresholdedReLU", {"theta": 0.5}) == ("keras.layers.ReLU", {"threshold": 0.5}, "thresholded-relu")
    assert after("ThresholdedReLU", {})[1] == {"threshold": 1.0}


@pytest.mark.parametrize(("kind", "groups"), [("GroupNormalization", 2), ("InstanceNormalization", -1)])
def test_addons_normalization(kind, groups):
    wanted = ("keras.layers.GroupNormalization", {"groups": groups}, "addons-normalization")
    assert after(f"Addons>{kind}", {"groups": 2}) == wanted


@pytest.mark.parametrize(
    ("kind", "before", "name", "wanted"),
    [
        ("Highway", {}, "Highway", {}),
        ("MaxoutDense", {"pieces": 2}, "MaxoutDense", {"pieces": 2}),
        ("LocallyConnected1D", {"implementation": 1, "padding": "valid"}, "LocallyConnected", {}),
        ("LocallyConnected2D", {"filters": 2}, "LocallyConnected", {"filters": 2}),
        (
            "Addons>FilterResponseNormalization",
            {"beta_initializer": "Zeros"},
            "FilterResponseNormalization",
            {"beta_initializer": "Zeros"},
        ),
    ],
)
def test_dropped_layer(kind, before, name, wanted):
    assert after(kind, before) == (f"modern_opt.compat.{name}", wanted, "dropped-layer")


def test_another_layout_of_locally_connected_is_refused():
    assert "`implementation` 2 or 3" in refusal_of("LocallyConnected2D", {"implementation": 2})


def test_cudnn_two_biases():
    assert after("CuDNNLSTM", {"units": 2}) == ("modern_opt.compat.CuDNNLSTM", {"units": 2}, "cudnn-two-biases")


def test_interpolation():
    assert "'gaussian'" in refusal_of("Resizing", {"height": 2, "width": 2, "interpolation": "gaussian"})
    assert after("UpSampling2D", {"interpolation": "area"}) == ("keras.layers.UpSampling2D", {"interpolation": "area"})


def test_a_time_major_rnn_with_a_mask_is_refused():
    assert "time_major" in refusal_of("GRU", {"units": 2, "time_major": True}, masked=True)


def test_opposite_direction():
    def halves(go_backwards):
        inner = Recipe("keras.layers", "GRU", {"name": "gru", "go_backwards": go_backwards})
        return [half[1]["go_backwards"] for half in after("Bidirectional", {"layer": inner})[1].values()]

    assert (halves(True), halves(False)) == ([True, False], [False])


def test_beyond_range():
    assert after("GaussianNoise", {"stddev": 5.0})[:2] == ("modern_opt.compat.StrongGaussianNoise", {"stddev": 5.0})
    assert after("GaussianNoise", {"stddev": 1.0})[0] == "keras.layers.GaussianNoise"
    assert after("LeakyReLU", {"alpha": -1})[:2] == ("modern_opt.compat.ReflectingReLU", {"negative_slope": -1})


def test_whole_turns():
    for factor, wanted in [(30, 0.5), ([-2, 3], 0.5), (1.0, 1.0), ([0.1, 0.2], [0.1, 0.2])]:
        assert after("RandomRotation", {"factor": factor})[1] == {"factor": wanted}
    assert "more than a circle" in refusal_of("RandomRotation", {"factor": 1.2})


def test_statistics_without_leading_axes():
    given = {"axis": [-1], "mean": [[[1, 2]]], "variance": [3]}
    assert after("Normalization", given)[1] == given | {"mean": [1, 2]}
    assert after("Normalization", {"axis": None, "mean": [[1]], "variance": [3]})[1]["variance"] == 3
