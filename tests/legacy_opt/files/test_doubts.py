"""A guess at the release is reported where it matters to the model, and only there."""

import json
import re
import shlex

import pytest

import legacy_opt
import migration
from legacy_opt.files import doubts
from legacy_opt.files.supplied import NOTHING
from legacy_opt.files.training.optimizer_spec import describe_optimizer
from tests.support.cases import Case, run_command
from tests.support.rules import release, sequential, source_of, stored

DENSE = stored("Dense", name="head", units=2)
SOFTMAX = stored("Softmax", name="softmax")
PENALIZED = stored("Dense", name="head", units=2, activity_regularizer=stored("L1", l1=0.5))


def words(mask_zero):
    return stored("Embedding", name="words", input_dim=5, output_dim=2, mask_zero=mask_zero)


def doubt(taken, rival, layers=(DENSE,), loss="mse", **clipping):
    source = source_of(sequential([3], *layers), taken, loss=loss)
    source.optimizer = describe_optimizer(stored("SGD", name="SGD", **clipping))
    return doubts.find_doubt(source, [release(rival)], NOTHING)


@pytest.mark.parametrize(
    ("taken", "rival", "touched", "untouched", "fact"),
    [
        ("tf 2.4", "tf 2.3", {"clipnorm": 1, "clipvalue": 1}, {"clipnorm": 1}, "applies before `clipnorm`"),
        ("tf 2.1", "tf 2.2", {"clipvalue": 1}, {}, "never applies"),
        ("tf 2.0", "tf 1.15", {"loss": "cosine_similarity"}, {"loss": "mae"}, "minus sign"),
        ("tf 1.13", "tf 1.12", {"layers": [PENALIZED]}, {}, "divided by the batch size"),
        ("tf 2.4", "tf 2.3", {"layers": [words(True), SOFTMAX]}, {"layers": [words(False), SOFTMAX]}, "masked entries"),
    ],
)
def test_a_change_is_a_doubt_only_for_a_model_that_it_touches(taken, rival, touched, untouched, fact):
    assert fact in doubt(taken, rival, **touched).cause
    assert doubt(taken, rival, **untouched) is None


def test_releases_on_one_side_of_a_change_leave_no_doubt():
    assert doubt("tf 2.3", "tf 2.2", clipnorm=1, clipvalue=1) is None


def test_the_way_forward_leads_from_partial_to_the_old_numbers():
    case = Case("tf23-clip-order")
    with pytest.warns(legacy_opt.IncompleteWarning, match=r"could be from TensorFlow 2\.3"):
        legacy_opt.load_model(case.source)
    found = migration.inspect(case.source)
    assert found.status == "partial"
    assert "--saved-by" in shlex.split(found.next_command)
    likeliest, real = re.findall(r'"(tensorflow==[\d.]+)"', found.gaps[0])
    case.assert_reproduced_by(migration.load_model(case.source, saved_by=real))
    with pytest.raises(AssertionError, match="resumed step"):
        case.assert_reproduced_by(migration.load_model(case.source, saved_by=likeliest))


def test_the_command_takes_the_versions():
    done = run_command("inspect", Case("tf23-clip-order").source, "--saved-by", "tensorflow==2.3", "--json")
    found = json.loads(done.stdout)
    assert (done.returncode, found["gaps"]) == (0, [])
    assert shlex.split(found["next_command"])[-2:] == ["--saved-by", "tensorflow==2.3"]
