"""The grid leaves out nothing that we convert."""

import re

import pytest

from conformance.grid import objectives, optimizers
from conformance.grid.operations import operation_cells
from conformance.grid.packing import PARTS, Scope, all_layer_cells
from legacy_opt.files.config import catalog
from legacy_opt.files.config.layers import COMMON_KEYS, RECORDS
from legacy_opt.files.expressions import allowed
from legacy_opt.files.training import optimizers as optimizer_records
from tests.support.rules import release

CELLS = all_layer_cells(release("keras 1.2.2"))
NO_CELL = {
    "InputLayer AddLoss AddMetric": "they are no call on a tensor",
    "TFOpLambda SlicingOpLambda TensorFlowOpLayer InstanceProperty InstanceMethod": "operations become them",
    "CuDNNLSTM": "it needs a GPU",
    "Addons>EarlyGroupNormalization": "the normalizations of Addons 0.6 become it",
    "RandomFourierFeatures": "it is refused by name",
    "DenseFeatures Addons>StochasticDepth": "they take what no cell gives",
    "LayerScale StochasticDepth CustomScaleLayer": "Keras does not export them",
}
NO_VARIANT = {
    "query_shape key_shape value_shape num_constants vocabulary_size has_input_vocabulary": "the layer records them",
    "rng_type enable_caching_device encoding vocabulary_dtype robust_masking softmax_robust_masking": "no number",
    "ragged adjustment": "they are refused, and cannot be fed or saved",
    "num_bins num_tokens bin_boundaries filters pieces": "given by position or under an older name",
    "copies padding_before counts_padding": "the reader adds them",
    "learned_epsilon_constraint": "Addons cannot save it",
}


def exempt(table):
    return {name for names in table for name in names.split()}


def test_every_layer_has_a_cell():
    text = " ".join(cell.layer for cell in CELLS)
    missing = {name for name in RECORDS if not re.search(rf"\.{name.removeprefix('Addons>')}\(", text)}
    assert missing == exempt(NO_CELL)


def test_every_argument_of_a_layer_is_set_somewhere():
    given = set(re.findall(r"(\w+)=", " ".join(cell.layer for cell in CELLS)))
    keys = {key for record in RECORDS.values() for key in (record.keys or set()) - record.required - COMMON_KEYS}
    assert keys - given - exempt(NO_VARIANT) == set()


def test_every_allowed_function_has_a_cell():
    called = set(re.findall(r"([\w.]+)\(", " ".join(cell.layer for cell in operation_cells())))
    found = set()
    for name in called - {"L.Lambda"}:
        for tf1 in (False, True):
            found.add(getattr(allowed.call(name, [], {}, tf1=tf1), "op", None))
    chosen_by_release = {
        name for name in allowed.FUNCTIONS if re.match(r"K\.(v[12]|theano)\.|tf\.v1\.image\.per", name)
    }
    assert allowed.FUNCTIONS - found == chosen_by_release


@pytest.mark.parametrize(
    ("found", "wanted"),
    [
        (objectives.losses, {*catalog.LOSS_FUNCTIONS.values()}),
        # No loss goes with these three: they average whatever they are given.
        (
            objectives.metrics,
            {name for name in catalog.METRICS if name[0].isupper()} - {"Mean", "Sum", "MeanMetricWrapper"},
        ),
    ],
)
def test_every_class_of_objective_has_a_cell(found, wanted):
    classes = {name for objective in found() for name in re.findall(r"\.(\w+)\(", objective.source)}
    assert wanted - classes - set(catalog.LOSS_ALIASES) == set()


def test_every_optimizer_of_keras_and_addons_has_a_cell():
    text = " ".join(optimizers.optimizers())
    ours = {"AdaBound", "NormalizedOptimizer", "ClippedOptimizer", "LearningRateMultiplier", "LARSOptimizer"}
    in_recordings = {"MultiOptimizer", "AdamWeightDecay"}  # One takes layers, and no stack has the other.
    names = {
        name.removeprefix("Addons>").removeprefix("Experimental")
        for kind, name in optimizer_records.RECORDS
        if kind is not optimizer_records.Generation.TF_TRAIN
    }
    assert {name for name in names if f".{name}(" not in text} == ours | in_recordings


@pytest.mark.parametrize("part", ["layers", "losses", "metrics", "optimizers"])
def test_a_scope_gets_only_its_cells_and_each_model_is_whole(part):
    designs = list(
        PARTS[part](Scope(release("tf 2.15"), set, lambda label: "Conv" not in label and "Ada" not in label))
    )
    labels = [output.label for design in designs for output in design.outputs]
    assert labels and not [label for label in labels if "Conv" in label or "Ada" in label]
    assert all(design == design.pruned() for design in designs)
