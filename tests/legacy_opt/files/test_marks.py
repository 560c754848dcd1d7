"""The habits of each release, in the files that it really wrote."""

import json
import re
from contextlib import ExitStack

import pytest

from legacy_opt.files import releases
from legacy_opt.files.config import tree
from legacy_opt.files.config.unwrapping import plain_config
from legacy_opt.files.containers.detect import read_contents
from legacy_opt.files.marks import read_marks
from legacy_opt.files.origin import Origin
from legacy_opt.files.training.settings import compile_settings
from tests.support.cases import GROUPS, Case, names


def origins_for(name, saved_by=None):
    with ExitStack() as stack:
        found = read_contents(Case(name).source, stack)
        model = tree.parse(plain_config(found.model))
        marks = read_marks(found, model, compile_settings(plain_config(found.training)))
        return releases.candidates(marks, saved_by)


def releases_for(name):
    return [origin.tensorflow for origin in origins_for(name)]


def test_no_mark_rules_out_the_release_that_wrote_a_file():
    cases = [Case(name) for group in GROUPS for name in names(group) if name.startswith("tf")]
    real = {
        case.folder.name: re.search(r"TensorFlow (\d+)\.(\d+)", case.spec["stack"]).groups()
        for case in cases
        if case.source.suffix
    }
    real = {name: tuple(map(int, release)) for name, release in real.items()}
    assert len(real) > 100
    assert [name for name, release in real.items() if release not in releases_for(name)] == []


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("tf113-activity", [(1, 13)]),
        ("tf114-bi-masked-loss", [(1, 14)]),
        ("tf115-cosine-proximity", [(1, 15)]),
        ("tf20-rmsprop-clip", [(2, 0)]),
        ("tf20-v1-initializer", [(2, 0)]),
        ("tf21-bi-uncompiled", [(2, 1)]),
        ("tf21-v1-initializer-clip", [(2, 1)]),
        ("tf22-rmsprop-clip", [(2, 2)]),
        ("tf23-clip-order", [(2, 4), (2, 3)]),
    ],
)
def test_marks_tell_releases_with_one_stored_version_apart(name, wanted):
    assert releases_for(name) == wanted


@pytest.mark.parametrize(
    ("name", "saved_by", "wanted"),
    [
        ("tf22-graph-logged-labels", None, ["2.2 graph"]),
        ("tf215-graph-logged-labels", None, ["2.15 graph"]),
        ("tf215-graph-logged-labels", "tensorflow==2.15 eager", ["2.15"]),
        ("tf210-no-v2-logged-labels", None, ["2.10 compat.v1", "2.10 no-v2"]),
        ("tf21-graph-clipping", None, ["2.1", "2.1 graph"]),
        ("tf21-graph-clipping", "graph tensorflow==2.1", ["2.1 graph"]),
        ("tf115-eager-unused-clipping", None, ["1.15 eager"]),
        ("tf115-cosine-proximity", None, ["1.15"]),
        ("tf21-sgd-clipnorm", None, ["2.1", "2.0"]),
    ],
)
def test_a_file_shows_whether_it_was_trained_in_a_graph(name, saved_by, wanted):
    found = [releases.requirement(origin).removeprefix("tensorflow==") for origin in origins_for(name, saved_by)]
    assert found == wanted


def test_bare_names_of_slots_show_a_standalone_keras_on_tensorflow_2():
    assert [origin.runs_on for origin in origins_for("k231-tf21-moving-statistics")] == [(2, 1)]
    assert (2, 1) in [origin.runs_on for origin in origins_for("k231-masked-loss")]


def test_a_stamp_keeps_the_mode():
    (origin,) = origins_for("tf22-graph-logged-labels")
    assert Origin.from_stamp(json.loads(json.dumps(origin.stamp()))) == origin
