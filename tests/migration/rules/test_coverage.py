"""Everything that tf_keras exports has an outcome: converted, or refused with a reason."""

import inspect

import keras
import pytest
import tf_keras
from hypothesis import given, settings
from hypothesis import strategies as st

import migration
from legacy_opt.files.config import catalog, spellings, tree
from legacy_opt.files.config.blockers import find_blockers
from legacy_opt.files.config.layers import RECORDS
from legacy_opt.files.config.recognition import recognize
from legacy_opt.files.config.unwrapping import plain_config
from legacy_opt.files.findings import Findings
from legacy_opt.files.origin import Origin
from legacy_opt.files.supplied import NOTHING
from legacy_opt.files.training.objectives import Objective
from migration.building.objects import ObjectBuilder
from migration.rules.draft import Draft
from migration.rules.layers import apply_rules
from migration.rules.losses import Ending, rewrite_loss
from migration.rules.metrics import MetricRewriter
from migration.rules.recipe import ByWidth

ORIGIN = Origin("2.15.0", (2, 15))
ABSTRACT = {
    "AbstractRNNCell",
    "Wrapper",
    "InputSpec",
    "Loss",
    "ReductionV2",
    "Metric",
    "Initializer",
    "Regularizer",
    "Constraint",
}
REFUSED = {"DenseFeatures", "RandomHeight", "RandomWidth", "RadialConstraint"}
LEFT_OUT = {"MeanRelativeError", "MeanTensor"}  # Metrics that Keras 3 dropped. They make the status partial.
WIRED_BY_THE_PLANNER = {
    "InputLayer",
    "Lambda",
    "Bidirectional",
    "TimeDistributed",
    "RNN",
    "StackedRNNCells",
    "SpectralNormalization",
}
ARGUMENTS = {
    **dict.fromkeys(
        "units filters kernel_size n input_dim output_dim num_heads key_dim "
        "num_tokens num_bins height width num_classes".split(),
        2,
    ),
    **dict.fromkeys(
        "rate stddev scale factor height_factor width_factor recall precision specificity sensitivity".split(), 0.5
    ),
    "activation": "relu",
    "axes": 1,
    "dims": (1,),
    "target_shape": (2,),
    "equation": "ab,bc->ac",
    "output_shape": 2,
    "target_class_ids": [0],
}
EXTRA = {"Discretization": {"bin_boundaries": [0.0]}, "CategoryEncoding": {"num_tokens": 2}}


def exported(module, predicate):
    found = {
        value.__name__: value for name, value in vars(module).items() if predicate(value) and not name.startswith("_")
    }
    return [
        value
        for name, value in sorted(found.items())
        if name not in {*ABSTRACT, "get", "serialize", "deserialize", "l1_l2"}
    ]


def saved(cls):
    needed = [
        name
        for name, p in inspect.signature(cls).parameters.items()
        if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD
    ]
    instance = cls(**{name: ARGUMENTS[name] for name in needed}, **EXTRA.get(cls.__name__, {}))
    return plain_config({"class_name": cls.__name__, "config": instance.get_config()})


def outcome(stored):
    """The Keras 3 layer, or the reasons for refusing it."""
    layer, findings = tree.parse(stored), Findings()
    spellings.modernize(layer, findings)
    recognize(layer, NOTHING)
    findings.block(*find_blockers(layer, ORIGIN, NOTHING))
    draft = Draft(layer.class_name, layer.settings, ORIGIN, NOTHING, findings)
    apply_rules(draft, "layer", stock=False)
    return list(map(str, findings.blockers)) or ObjectBuilder().make(draft.recipe())


@pytest.mark.parametrize("cls", exported(tf_keras.layers, inspect.isclass), ids=lambda cls: cls.__name__)
def test_layers(cls):
    assert cls.__name__ in RECORDS
    if cls.__name__ not in WIRED_BY_THE_PLANNER:
        result = outcome(
            {"class_name": "DenseFeatures", "config": {}} if cls.__name__ == "DenseFeatures" else saved(cls)
        )
        assert isinstance(result, list if cls.__name__ in REFUSED else keras.layers.Layer)


PARTS = [
    ("kernel_" + kind, cls)
    for kind in ("initializer", "regularizer", "constraint")
    for cls in exported(getattr(tf_keras, kind + "s"), inspect.isclass)
]


@pytest.mark.parametrize(
    ("key", "part"), PARTS + [("activation", f) for f in exported(tf_keras.activations, inspect.isfunction)]
)
def test_parts_of_layers(key, part):
    value = saved(part) if inspect.isclass(part) else part.__name__
    result = outcome({"class_name": "Dense", "config": {"units": 1, key: value}})
    if part.__name__ in REFUSED:
        assert part.__name__ in result[0]
    else:
        found = getattr(result, key)
        assert getattr(found, "__name__", type(found).__name__) == part.__name__.replace("swish", "silu")


@pytest.mark.parametrize("loss", exported(tf_keras.losses, callable), ids=lambda loss: loss.__name__)
def test_losses(loss):
    assert loss.__name__ in catalog.LOSSES
    stored = Objective.parse(saved(loss) if inspect.isclass(loss) else loss.__name__)
    recipe = rewrite_loss(stored, Ending("sigmoid"), ORIGIN, NOTHING, Findings())
    assert isinstance(ObjectBuilder().make(recipe), keras.losses.Loss)


@pytest.mark.parametrize("metric", exported(tf_keras.metrics, callable), ids=lambda metric: metric.__name__)
def test_metrics(metric):
    assert (metric.__name__ in catalog.METRICS) != (metric.__name__ in LEFT_OUT)
    if metric.__name__ not in {*LEFT_OUT, "MeanMetricWrapper"}:
        stored = Objective.parse(saved(metric) if inspect.isclass(metric) else metric.__name__)
        recipe = MetricRewriter(Objective("mse"), Ending("sigmoid"), ORIGIN, NOTHING, Findings()).rewrite(stored)
        recipe = recipe.otherwise if isinstance(recipe, ByWidth) else recipe
        assert isinstance(ObjectBuilder().make(recipe), keras.metrics.Metric)


L = tf_keras.layers
activations = st.sampled_from(["relu", "tanh", "hard_sigmoid", "gelu", "selu"])
sequence_layers = st.one_of(
    st.builds(
        L.Dense,
        st.integers(1, 4),
        activations,
        use_bias=st.booleans(),
        kernel_regularizer=st.sampled_from([None, "l2"]),
        trainable=st.booleans(),
    ),
    st.builds(L.Conv1D, st.integers(1, 3), st.integers(1, 3), st.integers(1, 2), st.sampled_from(["same", "causal"])),
    st.builds(
        L.GRU, st.integers(1, 3), reset_after=st.booleans(), go_backwards=st.booleans(), return_sequences=st.just(True)
    ),
    st.builds(
        L.Bidirectional,
        st.builds(L.SimpleRNN, st.just(2), return_sequences=st.just(True)),
        st.sampled_from(["sum", "concat"]),
    ),
    st.builds(L.TimeDistributed, st.builds(L.Dense, st.just(3))),
    st.builds(L.BatchNormalization, scale=st.booleans()),
    st.builds(L.Dropout, st.floats(0.1, 0.5)),
    st.builds(L.LeakyReLU, st.floats(0.0, 0.5)),
    st.builds(L.Masking),
)
rates = st.floats(1e-3, 0.05)
optimizers = st.one_of(
    *(
        st.builds(getattr(tf_keras.optimizers.legacy, name), rates, decay=st.sampled_from([0.0, 0.1]))
        for name in ("SGD", "RMSprop", "Adam", "Adagrad")
    ),
    *(
        st.builds(getattr(tf_keras.optimizers, name), rates, clipnorm=st.sampled_from([None, 0.1]))
        for name in ("RMSprop", "AdamW", "Adamax", "Adadelta")
    ),
)


@pytest.mark.slow
@settings(max_examples=10)
@given(st.lists(sequence_layers, min_size=1, max_size=3), optimizers, st.sampled_from(["model.h5", "model.keras"]))
def test_random_models_saved_by_tf_keras_are_verified(tmp_path_factory, layers, optimizer, name):
    path = tmp_path_factory.mktemp("random") / ("model.h5" if "legacy" in type(optimizer).__module__ else name)
    tf_keras.utils.set_random_seed(0)
    model = tf_keras.Sequential([tf_keras.Input((5, 3)), *layers, L.GlobalAveragePooling1D(), L.Dense(2)])
    model.compile(optimizer, "mse", run_eagerly=True)
    model.train_on_batch(tf_keras.backend.random_normal((4, 5, 3)), tf_keras.backend.ones((4, 2)))
    model.save(path)
    report = migration.convert(path)
    assert report.status == "verified", report
