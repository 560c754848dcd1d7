"""Every recorded file, through the conversion and through `legacy_opt`, against what its own stack computed."""

import contextlib
import re
import warnings

import keras
import numpy as np
import pytest

import legacy_opt
import migration
from legacy_opt import tf_private
from tests.support.cases import GROUPS, Case, names, one_of_each_model

LOSE_A_MASK = ["tf215-sourceless-after-masking", "tf210-sourceless-mask-for-loss", "tf210-sourceless-masking-for-loss"]
LOSES_A_PENALTY = "tf22-sourceless-added-loss"
ALL = [name for group in GROUPS for name in names(group) if name not in (*LOSE_A_MASK, LOSES_A_PENALTY)]
QUICK = {
    "k122-constrained-kernels": "Keras 1, keras1-constraint-axes, keras1-kernel-layout",
    "k122-recurrent-gates": "hard-sigmoid, keras1-config, keras1-gate-weights",
    "k208-characters-and-dilation": "no-inner-masks, unused-dilation",
    "tf112-distributed-model-statistics": "unused-momentum",
    "k224-dropout-in-a-wrapped-model": "unused-noise",
    "k202-dropped-inputs": "unused-input-dropout",
    "k212-dropped-state": "unused-recurrent-rate",
    "k122-nested-activity": "unused-activity",
    "k208-penalized-halves": "unused-penalties",
    "tf22-activity-in-a-wrapped-model": "second-run",
    "tf113-masks-after-models": "lost-mask",
    "tf210-inverted-normalizations": "mean-first",
    "tf210-ignored-class": "ignored-class",
    "k208-cosine-proximity": "averaged-cosine",
    "k208-json-sequential": "architecture with H5",
    "k208-keras1-leftover-layers": "dropped-layer, keras1-leftover-layers, merge-layer",
    "k208-sgd-lr-decay": "Keras 2.0, clipped-crossentropy",
    "k212-rmsprop-clip": "Keras 2.1",
    "k224-adam-frozen-after-compile": "frozen-after-compile",
    "k224-cudnn-lstm-gru": "cudnn-layout",
    "k224-dot-4d": "matmul-dot",
    "k224-masked-start": "recurrent-mask, state-before-first-step",
    "k224-float64-penalties": "cast-penalty",
    "k224-hinge-on-zeros": "plain-hinge",
    "k224-image-layers": "subsample-first",
    "tf210-values-beyond-the-ranges-of-keras-3": "beyond-range, whole-turns",
    "tf210-convolutions-with-further-batch-axes": "folded-batch",
    "k224-logged-weights": "mean-over-nonzero-weights, old-metric",
    "k224-logged-two-heads": "old-names",
    "tf113-logged-weights": "mean-by-weights",
    "tf24-logged-softmax-as-logits": "ignored-from-logits",
    "k224-masked-batchnorm": "statistics-ignore-mask",
    "k224-rmsprop-decay": "Keras 2.2, H5, get_updates, epsilon-outside-root, rate-decay",
    "k224-sgd-clipnorm-clipvalue": "global-clipnorm, two-kinds-of-clipping",
    "k224-slash-in-names": "legal-names",
    "k224-upsampling-bilinear": "corner-sampling",
    "k231-activity-regularizer": "summed-activity",
    "k231-logged-weighted-pixels": "summed-metric",
    "k231-masked-softmax": "softmax-ignores-mask",
    "k231-nadam": "Keras 2.3, momentum-schedule",
    "k231-thresholded-relu-noise": "thresholded-relu",
    "k208-theano-placed-windows": "shifted-pooling",
    "k224-theano-tied-maxima": "tied-maxima",
    "theano-control-conv": "Theano, theano-kernel-flip",
    "tf14-global-clipnorm": "TensorFlow 1.4",
    "tf113-adabound": "adabound-quirk",
    "tf113-frozen-batchnorm": "TensorFlow 1.13, frozen-penalties, frozen-uses-batch, old-class-names",
    "tf113-last-output-and-dilation": "dilated-kernel, zeroed-last-output",
    "tf113-tftrain-adam-ckpt": "tf.train",
    "tf115-cosine-proximity": "TensorFlow 1.15, positive-cosine",
    "tf20-early-normalization": "TensorFlow 2.0, squared-variance",
    "tf21-losses-after-layers": "output-as-logits, smoothing-axis, summed-huber",
    "tf21-masked-tagger": (
        "summed-rows, absent-rows, bidirectional-mask, carried-outputs, folded-time, mean-over-all-steps"
    ),
    "tf21-penalty-in-two-holders": "repeated-penalties",
    "tf21-sgd-clipnorm": "TensorFlow 2.1, OptimizerV2, ignored-clipping",
    "tf21-tensorflow-op-layer": "op-layers",
    "tf21-masks-through-plain-layers": "dropped-mask, kept-mask",
    "tf21-zeroed-steps": "unused-zeroing",
    "k224-full-dropout": "unused-dropout",
    "tf21-tiny-epsilon": "raised-epsilon",
    "tf112-loss-of-images": "sum-over-samples",
    "tf22-tfa09-squared-triplets": "triplet-distance",
    "tf22-kept-state": "kept-state-first",
    "tf23-clip-order": "TensorFlow 2.3",
    "tf23-shrinking-ftrl": "scaled-linear",
    "tf24-adam-loss-scale": "skipped-steps",
    "tf24-lstm-time-major-true": "TensorFlow 2.4, time-major",
    "tf24-frozen-conv-lstm": "frozen-cell",
    "tf24-masked-attention": "attention-ignores-mask",
    "tf24-one-feature-transformer": "rounded-offset",
    "tf24-crop-and-contrast": "resizing-crop, two-sided-contrast",
    "tf24-values-on-boundaries": "lower-bins",
    "tf25-hashing": "unused-salt",
    "tf210-attention-on-padding": "even-rows",
    "tf210-arguments-that-moved": "pad-first, penalized-output, sorted-axes",
    "tf210-addons-layers": "addons-normalization",
    "tf210-tfa-layers": "ecosystem-layer",
    "tf210-custom-v2-optimizer": "hosted-layer",
    "tf210-fixed-phases": "fixed-phase",
    "tf210-lars": "TensorFlow 2.10, architecture with TF checkpoint, lars-quirks, weights-by-name",
    "tf210-layer-shared-across-models": "shared-layer",
    "tf210-savedmodel-custom-layer": "SavedModel, translated",
    "tf215-adam-keras": "TensorFlow 2.15, .keras archive, Keras 2.11",
    "tf215-masked-attention": "attention-keeps-masks, merged-masks",
}
"""What `make test` runs, and the stacks, containers, generations of optimizers and rules that each is there for."""
CASES = [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in ALL]

CHECKED = one_of_each_model([*QUICK, *ALL]) | QUICK.keys()
"""The check takes most of the time. On its other stacks, a model is only held to its recording, except with `--all`."""


def inspected(case):
    return migration.inspect(case.source, **{key: value for key, value in case.arguments.items() if key != "code"})


def covered_by(name):
    case = Case(name)
    case.arguments |= case.told
    found = inspected(case)
    if name.startswith("theano"):
        stack = "Theano"
    elif name.startswith("k"):
        stack = "Keras 1" if name[1] == "1" else f"Keras 2.{name[2]}"
    else:
        stack = re.search(r"TensorFlow \d+\.\d+", case.spec["stack"])[0]
    generation = re.findall(r" \((.*)\)$", found.optimizer or "")
    return {stack, found.container, *generation, *(rule.name for rule in found.rules)}


def test_the_quick_cases_cover_what_they_claim_and_all_that_the_slow_ones_do():
    covered = {name: covered_by(name) for name in ALL}
    claims = {name: set(text.split(", ")) for name, text in QUICK.items()}
    assert {name: claim - covered[name] for name, claim in claims.items() if claim - covered[name]} == {}
    unclaimed = set().union(*covered.values()) - set().union(*claims.values())
    # A release that only pins a boundary needs no quick case of its own.
    assert {what for what in unclaimed if not re.fullmatch(r"TensorFlow \d+\.\d+", what)} == set()


def test_final_weights_in_the_wrong_layers_are_noticed():
    case = Case("k224-sgd")
    model = migration.load_model(case.source)
    case.data["w0"], case.data["w2"] = case.data["w2"], case.data["w0"]  # Two kernels of one shape.
    with pytest.raises(AssertionError, match="final first/kernel"):
        case.assert_reproduced_by(model)


@pytest.mark.parametrize("name", CASES)
def test_the_conversion_is_verified_and_right(name, out, pytestconfig):
    case = Case(name)
    case.arguments |= case.told
    code = case.arguments["code"]
    checks = bool(name in CHECKED or code or pytestconfig.getoption("--all"))
    report = migration.convert(case.source, out, verify=checks, **case.arguments)
    lacks_config = name in ("tf24-json-tf-checkpoint-adam", "k122-convolutions")
    is_partial = bool(case.lacks_state or lacks_config or "guessed" in case.spec)
    assert bool(report.problems) == is_partial, report
    assert not checks or report.status == ("partial" if is_partial else "verified"), report
    if not code:  # `inspect` runs none.
        assert inspected(case).rules == report.rules
    case.assert_reproduced_by(migration.load_model(out, code=code) if code else keras.saving.load_model(out))
    keras.backend.clear_session(free_memory=False)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in ALL if "hint" in Case(name).spec])
def test_untold_a_conversion_is_right_or_says_what_it_needs(name, out):
    case = Case(name)
    option = "--" + next(iter(case.spec["hint"])).replace("_", "-")
    try:
        report = migration.convert(case.source, out, verify=False, **case.arguments)
    except migration.MigrationError as error:
        assert option in error.remedy
        return
    if not any(option in problem for problem in report.problems):
        case.assert_reproduced_by(keras.saving.load_model(out))


@pytest.mark.parametrize("name", CASES)
def test_legacy_opt_is_right(name):
    case = Case(name)
    with contextlib.nullcontext() if case.ran_eagerly else legacy_opt.graph_mode(), warnings.catch_warnings():
        warnings.simplefilter("ignore", legacy_opt.IncompleteWarning)
        case.assert_reproduced_by(legacy_opt.load_model(case.source, **case.arguments | case.told))


@pytest.mark.parametrize(
    "name",
    [
        "k224-upsampling-bilinear",
        "k231-activity-regularizer",
        "k224-lambda-closure",
        "k122-convolutions",
        "k231-masked-loss",
        "k224-cudnn-lstm-gru",
        "tf24-causal-attention",
    ],
)
def test_a_file_that_legacy_opt_saved_again_keeps_its_old_mathematics(name, tmp_path):
    case = Case(name)
    with legacy_opt.graph_mode():
        legacy_opt.load_model(case.source).save(tmp_path / "again.h5")
    case.assert_reproduced_by(migration.load_model(tmp_path / "again.h5"))


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in ALL if "statistics" in Case(name).spec])
def test_legacy_opt_updates_moving_statistics_as_before(name):
    case = Case(name)
    with legacy_opt.graph_mode():
        model = legacy_opt.load_model(case.source, **case.told)
        case.assert_reproduced_by(model)
        (layer,) = (layer for layer in tf_private.all_layers(model) if layer.name == "statistics")
        assert case.close(layer.get_weights()[-2:], np.array(case.spec["statistics"]))


def test_a_get_updates_optimizer_also_resumes_outside_graph_mode():
    case = Case("k224-normalized-adam")
    case.assert_reproduced_by(legacy_opt.load_model(case.source))


def test_the_user_can_supply_a_counter_that_the_file_lacks(out):
    case = Case("k224-rmsprop-decay")
    assert migration.convert(case.source, out, optimizer={"iterations": 5}).status == "verified"
    case.lacks_state = False
    case.assert_reproduced_by(keras.saving.load_model(out))


@pytest.mark.parametrize("name", LOSE_A_MASK)
def test_a_mask_that_the_graph_of_a_saved_model_does_not_show_is_a_gap(name):
    (gap,) = inspected(Case(name)).gaps
    assert gap.startswith("The model makes a mask")


def test_an_added_loss_that_the_graph_does_not_return_is_a_gap():
    (gap,) = inspected(Case(LOSES_A_PENALTY)).gaps
    assert gap.startswith("Layer 'penalizing' seems to have added a loss")


def test_a_model_that_becomes_one_layer_keeps_the_names_of_its_inputs_and_says_those_of_its_outputs(out):
    report = migration.convert(Case("tf24-sourceless-named-ends").source, out, verify=False)
    assert any("its outputs tone, age are now called model, model_1" in note for note in report.notes)
    assert [x.name for x in keras.saving.load_model(out).inputs] == ["words", "extra"]
