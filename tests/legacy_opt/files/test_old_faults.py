import pytest

from legacy_opt.files import changes, old_faults
from legacy_opt.files.config import inputs, spellings, tree
from legacy_opt.files.findings import Findings
from legacy_opt.files.origin import Origin
from legacy_opt.files.supplied import NOTHING
from legacy_opt.files.training.objectives import Objectives
from legacy_opt.files.training.optimizer_spec import describe_optimizer
from tests.support.bytecode import lambda_config
from tests.support.rules import sequential, source_of, stored

MASKING = stored("Masking", name="mask")
ACTIVE = stored("Dense", name="dense", units=2, activity_regularizer=stored("L1L2"))
VOLUMES = stored("Conv3DTranspose", name="volumes", filters=2, kernel_size=[1, 1, 1])
POOLING = stored("GlobalAveragePooling1D", name="pooling")
SPECTRAL = stored("Addons>SpectralNormalization", name="spectral", layer=stored("Dense", name="dense", units=2))
EACH_STEP = stored("TimeDistributed", name="each", layer=ACTIVE)


def stacked(rate=0.0, **settings):
    cells = [stored("SimpleRNNCell", name=name, units=2, dropout=rate) for name in "ab"]
    return stored("RNN", name="rnn", cell=stored("StackedRNNCells", name="cells", cells=cells), **settings)


def both_ways(**settings):
    return stored("Bidirectional", name="both", layer=stored("GRU", name="gru", units=2, **settings))


def active_halves(merge_mode):
    layer = both_ways(activity_regularizer=stored("L1L2"))
    layer["config"]["merge_mode"] = merge_mode
    return layer


def dense(regularizer):
    return stored("Dense", name="dense", units=2, kernel_regularizer=stored(regularizer))


def product_with(name):
    node = {"name": "MatMul", "op": "MatMul", "input": ["x", name]}
    return stored("TensorFlowOpLayer", name="product", node_def=node, constants={"1": [[1.0]]})


def leaky(alpha):
    return stored("LeakyReLU", name="leaky", alpha=alpha)


def nested(layer, name="inner"):
    first = stored("InputLayer", name=f"{name}_input", batch_input_shape=[None, 3, 2])
    return stored("Sequential", name=name, layers=[first, layer])


def deferred(layer):
    return stored("Sequential", name="inner", layers=[layer])


def faults(source):
    causes = " ".join(problem.cause for problem in old_faults.find_faults(source, NOTHING))
    return [change for change in old_faults.NOT_REPEATED if change.what in causes]


@pytest.mark.parametrize(
    ("change", "by", "later", "touched", "untouched"),
    [
        (changes.STACKED_STATES_ARE_REVERSED, "keras 2.2.2", "keras 2.2.3", [stacked(return_state=True)], [stacked()]),
        (
            changes.NESTED_PENALTIES_REPEAT,
            "keras 2.1.3",
            "keras 2.1.4",
            [nested(nested(dense("L1L2")), "outer")],
            [nested(dense("L1L2"))],
        ),
        (changes.NESTED_ACTIVITY_PENALTIES_MISS, "keras 2.1.3", "keras 2.1.4", [nested(ACTIVE)], [ACTIVE]),
        (
            changes.BIDIRECTIONAL_LOSES_STATE_IN_TRAINING,
            "keras 2.0.3",
            "keras 2.0.2",
            [both_ways(stateful=True)],
            [both_ways()],
        ),
        (changes.SPECTRAL_NORM_IS_NEVER_APPLIED, "tf 2.4 graph", "tf 2.4", [SPECTRAL], [dense("L2")]),
        (changes.TRANSPOSED_CONV_3D_IS_PLAIN, "tf 1.5", "tf 1.6", [VOLUMES], [dense("L2")]),
        (changes.BIDIRECTIONAL_LOSES_ACTIVITY, "keras 2.0.2", "keras 2.0.3", [active_halves("concat")], [both_ways()]),
        (changes.STATES_ARE_LOST_IN_TRAINING, "tf 1.7", "tf 1.9", [stacked(stateful=True)], [stacked()]),
        (changes.NESTED_WEIGHT_PENALTIES_DOUBLE, "tf 1.6", "tf 1.7", [nested(dense("L1L2"))], [dense("L1L2")]),
        (changes.DISTRIBUTED_ACTIVITY_IS_LOST, "tf 1.6", "tf 1.15", [EACH_STEP], [ACTIVE]),
        (changes.DEEP_MODELS_LOSE_ACTIVITY, "tf 1.9", "tf 1.10", [nested(nested(ACTIVE), "outer")], [nested(ACTIVE)]),
        (
            changes.DEEP_SEQUENTIALS_LOSE_ACTIVITY,
            "tf 1.13",
            "tf 1.14",
            [nested(nested(ACTIVE), "outer")],
            [nested(ACTIVE)],
        ),
        (
            changes.DEFERRED_MODELS_GET_NO_MASK,
            "tf 2.2",
            "tf 2.3",
            [MASKING, deferred(both_ways())],
            [MASKING, deferred(dense("L2"))],
        ),
        (
            changes.DEFERRED_POOLING_IGNORES_MASKS,
            "tf 1.12",
            "tf 1.13",
            [MASKING, deferred(POOLING)],
            [deferred(POOLING)],
        ),
        (changes.DEFERRED_MODELS_LOSE_ACTIVITY, "tf 1.13", "tf 1.14", [deferred(ACTIVE)], [nested(ACTIVE)]),
        (changes.BIDIRECTIONAL_HIDES_ITS_STATE, "keras 2.2.4", "tf 2.2", [both_ways(stateful=True)], [both_ways()]),
        (changes.BIDIRECTIONAL_IS_NEVER_RESET, "tf 2.1", "tf 2.2", [both_ways(stateful=True)], [both_ways()]),
        (
            changes.DISTRIBUTED_MODELS_AVERAGE_ACTIVITY,
            "tf 2.1",
            "tf 2.2",
            [stored("TimeDistributed", name="each", layer=nested(ACTIVE))],
            [EACH_STEP],
        ),
        (changes.WRAPPERS_MISCOUNT_ACTIVITY, "tf 1.14", "tf 1.15", [EACH_STEP], [ACTIVE]),
        (changes.WRAPPERS_MISCOUNT_ACTIVITY, "tf 1.12", "tf 1.15", [nested(EACH_STEP)], [EACH_STEP]),
        (changes.WRAPPERS_MISCOUNT_ACTIVITY, "tf 1.12", "tf 1.15", [active_halves("concat")], [both_ways()]),
        (
            changes.MERGED_ACTIVITY_IS_PENALIZED,
            "keras 2.2.4",
            "tf 1.15",
            [active_halves("sum")],
            [active_halves("concat")],
        ),
        (
            changes.DISTRIBUTED_MODELS_LOSE_ACTIVITY,
            "keras 2.2.4",
            "tf 2.2",
            [stored("TimeDistributed", name="each", layer=nested(ACTIVE))],
            [EACH_STEP],
        ),
        *(
            (changes.OP_LAYERS_SAVE_ONE_VALUE, "tf 1.15", "tf 2.0", [product_with(computed)], [product_with(plain)])
            for computed, plain in [("MatMul/ReadVariableOp", "MatMul/b"), ("transpose", "Const_1")]
        ),
        (changes.LEAKY_RELU_TAKES_THE_LARGER, "tf 1.14", "tf 1.15", [leaky(1.5)], [leaky(0.5)]),
        (changes.LEAKY_RELU_TAKES_THE_LARGER, "tf 1.12", "tf 1.11", [leaky(1.5)], [leaky(1.0)]),
        (changes.STACKED_CELLS_GIVE_FIRST_STATE, "keras 2.2.4", "keras 2.2.5", [MASKING, stacked()], [stacked()]),
        (
            changes.BIDIRECTIONAL_REVERSES_THE_BATCH,
            "tf 2.2",
            "tf 2.3",
            [both_ways(time_major=True, return_sequences=True)],
            [both_ways(time_major=True)],
        ),
        (changes.ORTHOGONAL_PENALTY_IS_SIGNED, "tf 2.9", "tf 2.10", [dense("OrthogonalRegularizer")], [dense("L2")]),
    ],
)
def test_a_mistake_is_reported_only_for_the_models_and_releases_that_it_touched(change, by, later, touched, untouched):
    assert faults(source_of(sequential([3, 2], *touched), by)) == [change]
    assert faults(source_of(sequential([3, 2], *touched), later)) == []
    assert faults(source_of(sequential([3, 2], *untouched), by)) == []


@pytest.mark.parametrize(("by", "wanted"), [("tf 2.9", [changes.ADAMW_KEEPS_ONLY_THE_DECAY]), ("tf 2.10", [])])
def test_the_first_adamw_is_reported(by, wanted):
    source = source_of(sequential([3], dense("L2")), by)
    source.optimizer = describe_optimizer(stored("AdamW", name="AdamW", jit_compile=False, use_ema=False))
    assert faults(source) == wanted


@pytest.mark.parametrize(
    ("by", "limit", "penalty", "is_touched"),
    [
        ("tf 1.13", "clipnorm", stored("L1L2"), True),
        ("tf 1.13", "clipvalue", stored("L1L2"), False),
        ("tf 1.14", "clipvalue", stored("L1L2"), True),
        ("tf 1.14", "clipvalue", None, False),
        ("tf 1.15", "clipnorm", stored("L1L2"), False),
    ],
)
def test_a_clipped_table_with_a_penalty_is_reported(by, limit, penalty, is_touched):
    table = stored("Embedding", name="words", input_dim=5, output_dim=2, embeddings_regularizer=penalty)
    source = source_of(sequential([3], table), by)
    source.optimizer = describe_optimizer(stored("SGD", **{limit: 1.0}))
    assert faults(source) == [changes.PENALTIES_ARE_CLIPPED_APART] * is_touched


@pytest.mark.parametrize(
    ("by", "wanted"),
    [("keras 2.1.3", changes.NESTED_PENALTIES_REPEAT), ("tf 2.1", changes.SHARED_ACTIVITY_REPEATS), ("tf 2.2", None)],
)
def test_an_activity_penalty_in_a_layer_with_several_holders_is_reported(by, wanted):
    source = source_of(sequential([3, 2], EACH_STEP), by)
    assert faults(source) == []
    source.model.layers[-1].inner["layer"].shared_id = 1
    assert faults(source) == ([wanted] if wanted else [])


@pytest.mark.parametrize(
    ("by", "holders", "is_touched"), [("tf 1.14", 2, True), ("tf 1.14", 1, False), ("tf 1.15", 2, False)]
)
def test_a_weight_that_stepped_twice_is_reported(by, holders, is_touched):
    source = source_of(sequential([2], stored("Dense", name="dense", units=2)), by)
    source.optimizer, source.listed_weights = describe_optimizer(stored("SGD", name="SGD")), source.weights * holders
    assert faults(source) == [changes.SHARED_WEIGHTS_STEP_TWICE] * is_touched


@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        ("K.reverse(x, [1, -1])", [changes.REVERSE_SKIPS_NEGATIVE_AXES]),
        ("K.reverse(x, 1)", []),
        ("K.max(x, axis=())", [changes.EXTREMES_OF_NO_AXIS_TAKE_ALL]),
        ("K.max(x, [1])", []),
        ("K.pool2d(x, (2, 2), padding='same')", [changes.POOLING_IS_OFF_CENTRE]),
        ("K.pool2d(x, (2, 2))", []),
        ("K.mean(K.cast(x, 'int32'))", [changes.MEAN_OF_WHOLE_NUMBERS_IS_EXACT]),
        ("K.mean(x)", []),
    ],
)
def test_functions_that_were_others_on_theano_are_reported(source, wanted):
    found = source_of(sequential([4, 4, 1], stored("Lambda", **lambda_config(f"lambda x: {source}"))), "keras 2.2.4")
    assert faults(found) == []
    found.origin = Origin("2.2.4", None, "theano")
    assert faults(found) == wanted


@pytest.mark.parametrize(
    ("source", "is_touched"), [("x % 3", True), ("K.cast(x, 'int32') // 3", True), ("x // 3", False)]
)
def test_a_quotient_that_was_cut_is_reported(source, is_touched):
    found = source_of(sequential([2], stored("Lambda", **lambda_config(f"lambda x: {source}"))))
    found.origin = Origin("1.2.2", None, runs_on=(0, 12))
    assert faults(found) == [changes.DIVISION_CUTS_TOWARDS_ZERO] * is_touched


def test_a_shared_model_repeated_its_penalties_and_a_shared_layer_did_not():
    def called_twice(layer):
        first = 1 if layer["class_name"] == "Sequential" else 0  # A model's own node comes first.
        calls = [[["x", 0, 0, {}]], [["twice", first, 0, {}]]]
        entry = stored("InputLayer", name="x", batch_input_shape=[None, 2]) | {"name": "x", "inbound_nodes": []}
        layers = [entry, layer | {"name": "twice", "inbound_nodes": calls}]
        ends = {"input_layers": [["x", 0, 0]], "output_layers": [["twice", first + 1, 0]]}
        return source_of(tree.parse(stored("Model", name="model", layers=layers, **ends)), "keras 2.1.3")

    layer = dense("L1L2")
    layer["config"] |= {"name": "twice", "batch_input_shape": [None, 2]}
    assert faults(called_twice(nested(layer, "twice"))) == [changes.NESTED_PENALTIES_REPEAT]
    assert faults(called_twice(layer)) == []


@pytest.mark.parametrize(
    ("target_shape", "metric", "mode", "count"),
    [
        ([6, 2], "mae", None, 0),
        ([-1, 2], "mae", None, 1),
        ([-1, 2], "mae", "temporal", 0),
        ([-1, 3, 2], "mae", None, 0),
        ([-1, 3, 2], "mae", "temporal", 1),
        ([-1], "mae", None, 0),
        ([-1], stored("RootMeanSquaredError"), None, 1),
    ],
)
def test_a_weighted_metric_is_reported_where_the_backend_may_have_lost_a_size(target_shape, metric, mode, count):
    source = source_of(sequential([12], stored("Reshape", name="steps", target_shape=target_shape)), "keras 2.3.1")
    compiled = {"loss": "mse", "weighted_metrics": [metric], "sample_weight_mode": mode}
    source.objectives = Objectives.parse(compiled, source.model)
    assert faults(source) == [changes.WEIGHTED_MEANS_HANG_ON_KNOWN_SIZES] * count


@pytest.mark.parametrize(
    ("by", "shape", "is_averaged"),
    [("tf 1.14", [3, 3, 2], True), ("tf 1.14", [3, 2], False), ("tf 1.15", [3, 3, 2], False)],
)
def test_a_summed_loss_of_images_is_reported(by, shape, is_averaged):
    source = source_of(sequential(shape, dense("L2")), by)
    source.objectives = Objectives.parse({"loss": stored("MeanSquaredError", reduction="sum")}, source.model)
    assert faults(source) == [changes.WEIGHTED_SUMS_AVERAGE_PIXELS] * is_averaged


@pytest.mark.parametrize(
    ("change", "by", "later", "metric"),
    [
        (changes.WEIGHTED_MEANS_SUM_OVER_SAMPLES, "tf 1.13", "tf 1.14", "mae"),
        (changes.WEIGHTED_MEANS_SUM_OVER_ROWS, "tf 2.6", "tf 2.7", stored("RootMeanSquaredError")),
    ],
)
def test_a_weighted_metric_of_images_is_reported(change, by, later, metric):
    def found(shape, release):
        source = source_of(sequential(shape, dense("L2")), release)
        source.objectives = Objectives.parse({"loss": "mse", "weighted_metrics": [metric]}, source.model)
        return faults(source)

    assert (found([3, 3, 2], by), found([3, 2], by), found([3, 3, 2], later)) == ([change], [], [])


@pytest.mark.parametrize(
    ("by", "activation", "count"), [("tf 1.15", "linear", 1), ("tf 1.15", "sigmoid", 0), ("tf 2.4", "linear", 0)]
)
def test_an_auc_of_values_that_can_be_negative_is_reported(by, activation, count):
    source = source_of(sequential([2], stored("Dense", name="dense", units=1, activation=activation)), by)
    source.objectives = Objectives.parse({"loss": "mse", "metrics": [stored("AUC")]}, source.model)
    assert faults(source) == [changes.AUC_LEAVES_OUT_NEGATIVE_VALUES] * count


@pytest.mark.parametrize(
    ("by", "ignored", "count"), [("tf 2.10 graph", 0, 1), ("tf 2.10 graph", None, 0), ("tf 2.10", 0, 0)]
)
def test_an_ignored_class_is_reported_in_a_graph(by, ignored, count):
    loss = stored("SparseCategoricalCrossentropy", ignore_class=ignored)
    assert faults(source_of(sequential([2], dense("L2")), by, loss=loss)) == [changes.IGNORED_CLASS_COUNTS] * count


@pytest.mark.parametrize(
    ("by", "losses", "count"),
    [("tf 2.1", [None, "mse"], 1), ("tf 2.1", ["mse", None], 0), ("tf 2.2", [None, "mse"], 0)],
)
def test_a_loss_after_an_output_without_one_is_reported(by, losses, count):
    source = source_of(sequential([2], dense("L2")), by, loss="mse")
    source.objectives.losses = [name and source.objectives.losses[0] for name in losses]
    assert faults(source) == [changes.LOSSES_SHIFT_TO_EARLIER_OUTPUTS] * count


@pytest.mark.parametrize(("by", "limit", "count"), [("tf 1.12", 0, 1), ("tf 1.12", 1, 0), ("keras 2.2.4", 0, 0)])
def test_a_limit_of_zero_is_reported_where_it_clipped(by, limit, count):
    source = source_of(sequential([2], stored("Dense", name="dense", units=2)), by)
    source.optimizer = describe_optimizer(stored("SGD", lr=0.1, clipvalue=limit))
    assert faults(source) == [changes.LIMITS_OF_ZERO_CLIP_ALL] * count


NORMALIZING, DROPOUT = stored("BatchNormalization", name="norm"), stored("Dropout", name="drop", rate=0.5)


@pytest.mark.parametrize(
    ("by", "inner", "after", "wanted"),
    [
        ("keras 2.2.4", NORMALIZING, [], [changes.FIXED_BATCHES_RUN_BY_STEPS]),
        ("keras 2.2.4", ACTIVE, [], [changes.FIXED_BATCHES_RUN_BY_STEPS]),
        ("keras 2.2.4", MASKING, [], [changes.FIXED_BATCHES_RUN_BY_STEPS]),
        ("keras 2.1.6", MASKING, [], []),
        ("keras 2.2.4", DROPOUT, [NORMALIZING], []),
        ("keras 2.2.4", dense("L2"), [], []),
        ("tf 1.15", NORMALIZING, [], [changes.FIXED_BATCHES_KEEP_OUTER_MASKS]),
        ("tf 2.1", NORMALIZING, [], []),
        ("tf 2.1", MASKING, [], [changes.FIXED_BATCHES_KEEP_OUTER_MASKS]),
        ("tf 2.2", MASKING, [], []),
    ],
)
def test_a_fixed_batch_is_reported_where_time_distributed_shows_it(by, inner, after, wanted):
    model = sequential([3, 2], stored("TimeDistributed", name="each", layer=inner), *after)
    assert faults(source_of(model, by)) == []
    model.layers[0].settings["batch_input_shape"][0] = 4
    assert faults(source_of(model, by)) == wanted


@pytest.mark.parametrize(
    ("by", "penalty", "is_touched"), [("tf 1.6", "L1L2", 1), ("tf 1.6", None, 0), ("tf 1.7", "L1L2", 0)]
)
def test_a_penalty_in_a_model_with_several_inputs_is_reported(by, penalty, is_touched):
    entries = [stored("InputLayer", name=name, batch_input_shape=[None, 2]) | {"inbound_nodes": []} for name in "ab"]
    last = stored("Dense", name="last", units=2, kernel_regularizer=penalty and stored(penalty))
    layers = [*entries, last | {"inbound_nodes": [[["a", 0, 0, {}]]]}]
    ends = {"input_layers": [["a", 0, 0], ["b", 0, 0]], "output_layers": [["last", 0, 0], ["b", 0, 0]]}
    model = tree.parse(stored("Model", name="model", layers=layers, **ends))
    assert faults(source_of(model, by)) == [changes.SEVERAL_INPUTS_REPEAT_THE_MODEL] * is_touched


@pytest.mark.parametrize(
    ("by", "mode", "is_touched"), [("keras 2.0.1", 1, 1), ("keras 2.0.1", 0, 0), ("keras 2.0.2", 1, 0)]
)
def test_the_first_gru_that_went_gate_by_gate_is_reported(by, mode, is_touched):
    model = sequential([3, 2], stored("GRU", name="gru", units=2, implementation=mode))
    spellings.modernize(model, Findings())
    assert faults(source_of(model, by)) == [changes.GRU_MIXES_UP_ITS_GATES] * is_touched


@pytest.mark.parametrize(
    ("by", "training", "is_touched"), [("keras 2.0.3", False, 1), ("keras 2.0.3", True, 0), ("keras 2.0.4", False, 0)]
)
def test_a_batchnorm_that_was_told_to_infer_is_reported(by, training, is_touched):
    first = stored("InputLayer", name="x", batch_input_shape=[None, 2]) | {"inbound_nodes": []}
    layers = [first, NORMALIZING | {"inbound_nodes": [[["x", 0, 0, {"training": training}]]]}]
    ends = {"input_layers": [["x", 0, 0]], "output_layers": [["norm", 0, 0]]}
    model = tree.parse(stored("Model", name="model", layers=layers, **ends))
    assert faults(source_of(model, by)) == [changes.BATCHNORM_TOLD_TO_INFER_DOES_NOT] * is_touched


@pytest.mark.parametrize(
    ("by", "shape", "is_touched"), [("tf 1.13", None, 1), ("tf 1.13", [None, 2], 0), ("tf 1.14", None, 0)]
)
def test_an_activity_penalty_in_a_sequential_without_an_input_is_reported(by, shape, is_touched):
    first = stored("Activation", name="first", activation="relu", batch_input_shape=shape)
    model = tree.parse(stored("Sequential", name="model", layers=[first, ACTIVE], build_input_shape=[None, 2]))
    inputs.make_explicit(model, {}, Findings())
    assert faults(source_of(model, by)) == [changes.DEFERRED_MODELS_LOSE_ACTIVITY] * is_touched


@pytest.mark.parametrize(
    ("by", "source", "is_touched"),
    [
        ("keras 2.2.4", "K.repeat_elements(2 * x, 2, -2)", True),
        ("keras 2.2.4", "K.repeat_elements(x, 2, axis=-1)", False),
        ("keras 2.2.4", "K.repeat_elements(x, 2, 1)", False),
        ("keras 2.2.4", "K.repeat_elements(K.expand_dims(x), 2, -2)", False),
        ("keras 2.0.6", "K.repeat_elements(x, 2, -2)", False),
    ],
)
def test_repeating_along_an_open_negative_axis_is_reported(by, source, is_touched):
    model = sequential([None, 3], stored("Lambda", **lambda_config(f"lambda x: {source}")))
    assert faults(source_of(model, by)) == [changes.REPEATS_JUMBLE_OPEN_AXES] * is_touched


@pytest.mark.parametrize(
    ("layer", "change"),
    [
        (stored("TimeDistributed", name="each", layer=nested(DROPOUT)), changes.WRAPPED_MODELS_IGNORE_TRAINING),
        (stored("TimeDistributed", name="each", layer=DROPOUT), None),
        (stacked(rate=0.5), changes.STACKED_CELLS_IGNORE_TRAINING),
        (stacked(), None),
    ],
)
def test_a_phase_that_did_not_reach_its_layer_is_reported(layer, change):
    def model(**arguments):
        entry = stored("InputLayer", name="x", batch_input_shape=[None, 4, 3, 2]) | {"inbound_nodes": []}
        layers = [entry, layer | {"inbound_nodes": [[["x", 0, 0, arguments]]]}]
        ends = {"input_layers": [["x", 0, 0]], "output_layers": [[layer["config"]["name"], 0, 0]]}
        return tree.parse(stored("Model", name="model", layers=layers, **ends))

    assert faults(source_of(model(training=False), "keras 2.2.4")) == ([change] if change else [])
    assert faults(source_of(model(), "keras 2.2.4")) == []
    assert faults(source_of(model(training=False), "tf 2.4")) == []
