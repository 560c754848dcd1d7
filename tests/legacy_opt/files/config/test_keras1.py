import numpy as np
import pytest

import legacy_opt
import migration
from legacy_opt.errors import MigrationError
from legacy_opt.files.config import keras1, tree
from legacy_opt.files.findings import Findings
from legacy_opt.files.origin import Origin
from tests.support.rules import stored
from tests.support.writing import written


def upgraded(*layers):
    model, findings = tree.parse({"class_name": "Sequential", "config": list(layers)}), Findings()
    keras1.upgrade(model, Origin("1.1.2", None), findings)
    assert list(findings.rules) == ["keras1-config"]
    return model


@pytest.mark.parametrize(
    ("before", "wanted"),
    [
        (
            stored("Dense", output_dim=2, input_dim=3, init="one", bias=False),
            stored("Dense", units=2, kernel_initializer="one", use_bias=False),
        ),
        (
            stored("Convolution2D", nb_filter=2, nb_row=3, nb_col=1, subsample=[2, 2], dim_ordering="th"),
            stored("Conv2D", filters=2, kernel_size=[3, 1], strides=[2, 2], data_format="channels_first"),
        ),
        (
            stored("Embedding", input_dim=5, output_dim=2, W_constraint={"name": "MaxNorm", "m": 3}),
            stored("Embedding", input_dim=5, output_dim=2, embeddings_constraint=stored("MaxNorm", max_value=3)),
        ),
        (
            stored("GRU", dropout_U=0.5, consume_less="cpu", U_regularizer={"name": "WeightRegularizer", "l2": 1}),
            stored("GRU", recurrent_dropout=0.5, recurrent_regularizer=stored("L1L2", l2=1)),
        ),
        (stored("ZeroPadding2D", padding=[1, 2, 3, 4]), stored("ZeroPadding2D", padding=[[1, 2], [3, 4]])),
        (stored("ZeroPadding1D", padding={"left_pad": 2}), stored("ZeroPadding1D", padding=[2, 0])),
        (stored("ZeroPadding2D", padding={"bottom_pad": 2}), stored("ZeroPadding2D", padding=[[0, 2], [0, 0]])),
        (stored("Mine", output_dim=2), stored("Mine", output_dim=2)),
    ],
)
def test_keras1_config(before, wanted):
    assert upgraded(before).layers[0].to_config() == wanted


@pytest.mark.parametrize(
    ("layer", "cause"),
    [
        (stored("BatchNormalization", mode=2), "mode 1 or 2"),
        (stored("Deconvolution2D"), "fixed output shape"),
        (stored("Convolution1D", border_mode="full"), "'full'"),
    ],
)
def test_what_no_later_keras_can_do_is_refused(layer, cause):
    with pytest.raises(MigrationError, match=cause):
        upgraded(layer)


@pytest.mark.parametrize(("following", "is_open"), [("Flatten", True), ("Activation", False)])
def test_the_ordering_of_an_upsampling_is_open_where_no_weight_could_show_it(following, is_open):
    layers = [stored("MaxPooling2D", dim_ordering="th"), stored("UpSampling2D"), stored(following)]
    model, findings = tree.parse({"class_name": "Sequential", "config": layers}), Findings()
    keras1.upgrade(model, Origin("1.2.2", None), findings)
    assert model.layers[1].settings["data_format"] == "channels_first"
    assert ["dim_ordering" in gap.cause for gap in findings.gaps] == [True] * is_open


@pytest.mark.parametrize("load", [migration.load_model, legacy_opt.load_model])
@pytest.mark.parametrize("ordering", [None, "tf"])
def test_weights_that_do_not_fit_point_to_the_unsaved_ordering(ordering, load, tmp_path):
    """With the channels last, padding makes 3 * 4 * 3 values. With them first, it would make 1 * 4 * 5."""
    padding = stored("ZeroPadding2D", name="pad", batch_input_shape=[None, 1, 2, 3], padding=[1, 1])
    padding["config"] |= {"dim_ordering": ordering} if ordering else {}
    pooling = stored("MaxPooling2D", name="pool", pool_size=[1, 1], dim_ordering="th")
    layers = [padding, pooling, stored("Flatten", name="flat"), stored("Dense", name="last", output_dim=1)]
    source, _ = written(tmp_path, "1.2.2", layers, "mse", "", [[[1]] * 36, [0]])
    if ordering:
        assert load(source).predict_on_batch(np.ones((1, 1, 2, 3))) == 6
    else:
        with pytest.raises(MigrationError, match=r"did not save the dim_ordering of layer 'pad'.* Save the arch"):
            load(source)
