"""Files of the early releases of Addons. `test_recordings.py` holds their numbers against the real ones."""

import pytest
import tf_keras

import legacy_opt
import migration
from legacy_opt.files import changes
from legacy_opt.files.origin import Origin
from legacy_opt.files.reader import open_source
from legacy_opt.stacks import table
from tests.support.cases import Case, edited_h5
from tests.support.rules import stored

ON_TF22 = "tensorflow==2.2 tensorflow-addons=="


def read(path, **options):
    with open_source(path, **options) as source:
        return source


def gaps(path, **options):
    return " ".join(map(str, read(path, **options).findings.gaps))


def compiled_with(name, folder, **settings):
    return edited_h5(name, folder, lambda config: config.update(settings), "training_config")


def distances(source):
    return [loss.settings["distance_metric"] for loss in source.objectives.losses]


def test_triplet_distance():
    source = read(Case("tf22-tfa010-l1-triplets").source)
    assert distances(source) == ["L2", "squared-L2"]
    assert "triplet-distance" in source.findings.rules
    assert not source.findings.gaps


def test_an_l2_distance_of_tensorflow_2_2_asks_for_the_release_of_addons():
    found = gaps(Case("tf22-tfa010-default-triplets").source)
    assert changes.TRIPLETS_SQUARE_L2.what in found
    assert f'"{ON_TF22}0.11" or "{ON_TF22}0.10"' in found


def test_a_config_without_a_distance_is_squared_beside_any_tensorflow(tmp_path):
    path = compiled_with("tf24-masked-attention", tmp_path, loss=stored("Addons>TripletHardLoss", margin=1.0))
    source = read(path)
    assert distances(source) == ["squared-L2"]
    assert table.stack_for(source.origin).name == "tf24-tfa09"


@pytest.mark.parametrize("loss", [stored("Addons>TripletHardLoss"), "Addons>triplet_hard_loss"])
def test_a_loss_that_the_user_gives_is_that_of_the_files_release(loss):
    assert distances(read(Case("tf21-bare-addons").source, loss=loss, saved_by="tensorflow==2.1")) == ["squared-L2"]


def test_a_triplet_loss_among_the_metrics_is_squared_too(tmp_path):
    metrics = [stored("Addons>TripletHardLoss", name="hard", reduction="none", margin=1.0)]
    source = read(compiled_with("tf22-default-triplets", tmp_path, loss="mse", metrics=metrics))
    assert [metric.triplet_distance for metric in source.objectives.all_metrics] == ["squared-L2"]


@pytest.mark.parametrize(
    ("distance", "is_open"), [("squared-L2", False), ("angular", False), ("manhattan", True), (["L2"], True)]
)
def test_only_a_distance_that_addons_lacked_is_a_gap(distance, is_open, tmp_path):
    loss = stored("Addons>TripletHardLoss", distance_metric=distance)
    path = compiled_with("tf22-default-triplets", tmp_path, loss=loss)
    assert bool(gaps(path)) == is_open
    assert ("a function of yours" in gaps(path, saved_by=ON_TF22 + "0.10")) == is_open


def test_the_file_wins_over_a_release_that_it_contradicts():
    assert distances(read(Case("tf22-tfa09-squared-triplets").source, saved_by=ON_TF22 + "0.13")) == ["squared-L2"] * 2
    source = read(Case("tf210-addons-layers").source, saved_by="tensorflow==2.10 tensorflow-addons==0.6")
    assert "Addons>InstanceNormalization" in [layer.kind for layer in source.model.walk()]


@pytest.mark.parametrize(
    ("settings", "is_of_addons"),
    [
        ({"name": "contrasitve_loss", "margin": 1.0}, True),
        ({"name": None, "margin": 1.0}, False),
        ({"name": "mine"}, False),
        ({"name": "mine", "margin": 1.0, "scale": 2.0}, False),
    ],
)
def test_a_bare_loss_needs_the_settings_of_addons_too(settings, is_of_addons, tmp_path):
    path = compiled_with("tf21-bare-addons", tmp_path, loss=stored("ContrastiveLoss", reduction="auto", **settings))
    source = read(path, saved_by="tensorflow==2.1 tensorflow-addons==0.9")
    assert ("ContrastiveLoss" in str(source.findings.notes)) == is_of_addons
    assert source.objectives.losses[0].name.startswith("Addons>") == is_of_addons


@pytest.mark.parametrize("name", ["tf22-tfa010-l1-triplets", "tf20-bare-addons-layers"])
def test_saved_again_it_needs_no_word_and_is_not_rewritten_twice(name, tmp_path):
    case = Case(name)
    legacy_opt.load_model(case.source, **case.told).save(tmp_path / "again.h5")
    case.assert_reproduced_by(legacy_opt.load_model(tmp_path / "again.h5"))


@pytest.mark.parametrize(
    ("tensorflow", "addons", "name"),
    [
        ((2, 10), (0, 9), "tf210"),
        ((2, 2), (0, 10), "tf22-tfa010"),
        ((2, 2), (0, 11), "tf22"),
        ((2, 1), (0, 8), "tf21"),
        ((2, 0), (0, 6), "tf20"),
    ],
)
def test_the_real_stack_gets_the_addons_of_the_file(tensorflow, addons, name):
    assert table.stack_for(Origin("2.3.0-tf", tensorflow, addons=addons)).name == name


@pytest.mark.parametrize("saved_by", [None, "tensorflow==2.0", "tensorflow==2.1 tensorflow-addons==0.9"])
def test_a_bare_layer_is_the_users_own_unless_they_had_an_addons_that_saved_it_so(saved_by):
    with pytest.raises(migration.MigrationError, match=r"tensorflow-addons==0\.6"):
        legacy_opt.load_model(Case("tf20-bare-addons-layers").source, saved_by=saved_by)


def test_the_instance_normalization_of_keras_contrib_is_not_taken_for_that_of_addons(tmp_path):
    name = "tf20-bare-addons-layers"
    path = edited_h5(name, tmp_path, lambda config: config["config"]["layers"][1]["config"].pop("groups"))
    with pytest.raises(migration.MigrationError, match="InstanceNormalization is not one of Keras's own"):
        legacy_opt.load_model(path, **Case(name).told)


def test_untold_a_bare_f_score_is_left_out_and_is_not_given_to_the_class_of_keras(tmp_path, out):
    report = migration.convert(compiled_with("tf21-logged-bare-addons", tmp_path, loss="mse"), out, verify=False)
    assert "The metric 'F1Score' is left out" in str(report)
    assert "tensorflow-addons==0.9" in str(report)
    assert "stands in" not in str(report)


@pytest.mark.parametrize(
    ("tensorflow", "addons", "differs"), [("2.0", "0.6", True), ("2.1", "0.7", False), ("2.1", "0.6", False)]
)
def test_a_formula_that_addons_changed_is_reported_if_that_release_could_have_run(tensorflow, addons, differs):
    saved_by = f"tensorflow=={tensorflow} tensorflow-addons=={addons}"
    found = gaps(Case("tf21-logged-bare-addons").source, saved_by=saved_by)
    assert ("another formula for SigmoidFocalCrossEntropy" in found) == differs


@pytest.mark.parametrize(("release", "ignores"), [("0.9", True), ("0.10", False)])
def test_a_weighted_f_score_that_ignored_its_weights_is_reported(release, ignores, tmp_path):
    scores = [stored("Addons>F1Score", name="f1", num_classes=3)]
    path = compiled_with("tf22-default-triplets", tmp_path, loss="mse", weighted_metrics=scores)
    assert (changes.F_SCORES_IGNORE_WEIGHTS.what in gaps(path, saved_by=ON_TF22 + release)) == ignores


@pytest.mark.parametrize(("release", "mixes"), [("0.10", True), ("0.11", False)])
def test_a_table_that_novograd_mixed_up_is_reported(release, mixes, tmp_path):
    optimizer = stored("Addons>NovoGrad", name="NovoGrad")
    found = gaps(Case("tf22-masked-tagger").source, optimizer=optimizer, saved_by=ON_TF22 + release)
    assert (changes.NOVOGRAD_MIXES_UP_ROWS.what in found) == mixes


@pytest.mark.parametrize(("settings", "is_open"), [({}, True), ({"multioutput": "uniform_average"}, False)])
def test_an_r_square_without_its_aggregation_is_reported(settings, is_open, tmp_path):
    metrics = [stored("Addons>RSquare", name="r_square", **settings)]
    source = read(compiled_with("tf22-default-triplets", tmp_path, loss="mse", metrics=metrics))
    assert ("`multioutput`" in str(source.findings.gaps)) == is_open
    assert ("`num_regressors`" in str(source.findings.notes)) != is_open


@pytest.mark.parametrize(("settings", "is_open"), [({}, True), ({"gamma": 0.9}, False)])
def test_a_schedule_without_its_gamma_is_reported(settings, is_open, tmp_path):
    cycles = {"initial_learning_rate": 0.01, "maximal_learning_rate": 0.1, "step_size": 2}
    rate = stored("Addons>ExponentialCyclicalLearningRate", **cycles, **settings)
    optimizer = stored("SGD", name="SGD", learning_rate=rate, momentum=0.5, decay=0.0)
    path = compiled_with("tf22-default-triplets", tmp_path, optimizer_config=optimizer)
    assert ("did not save `gamma`" in gaps(path)) == is_open
    assert "did not save `gamma`" not in gaps(path, optimizer=optimizer)


@pytest.mark.parametrize(
    ("kind", "groups", "axis", "misses"),
    [("Instance", 4, -2, True), ("Instance", 4, -1, False), ("Group", 4, -2, True), ("Group", 2, -2, False)],
)
def test_instances_on_the_wrong_axis_are_reported(kind, groups, axis, misses, tmp_path):
    layers = [tf_keras.Input((3, 4, 4)), tf_keras.layers.GroupNormalization(groups, axis)]
    tf_keras.Sequential(layers).save(tmp_path / "model.h5")
    text = tf_keras.Sequential(layers).to_json().replace('"GroupNormalization"', f'"Addons>{kind}Normalization"')
    (tmp_path / "model.json").write_text(text)
    found = gaps(tmp_path / "model.json", weights=tmp_path / "model.h5")
    assert (changes.INSTANCES_MISS_THEIR_AXIS.what in found) == misses
