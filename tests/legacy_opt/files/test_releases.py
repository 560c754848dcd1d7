"""The releases that could have written a file, and the user's word on them."""

import pytest

from legacy_opt.errors import MigrationError
from legacy_opt.files import changes
from legacy_opt.files.releases import Marks, candidates, describe, requirement


def named(marks, saved_by=None):
    return [requirement(origin) for origin in candidates(marks, saved_by)]


@pytest.mark.parametrize(
    ("marks", "wanted"),
    [
        (Marks("2.4.0"), ["tensorflow==2.4", "tensorflow==2.3"]),
        (Marks("2.10.0"), ["tensorflow==2.10"]),
        (Marks("2.4.0", tensorflow="2.3.4"), ["tensorflow==2.3"]),
        (Marks("2.2.4"), [f"keras==2.2.4 tensorflow=={below}" for below in ("1.15", "1.14", "1.13")]),
        (Marks("2.0.8"), [f"keras==2.0.8 tensorflow=={below}" for below in ("1.4", "1.15", "1.14")]),
        (Marks("2.3.1"), [f"keras==2.3.1 tensorflow=={below}" for below in ("1.15", "2.1", "1.14", "1.13")]),
    ],
)
def test_a_stored_version_stands_for_a_set_with_the_likeliest_first(marks, wanted):
    assert named(marks) == wanted


def test_marks_narrow_the_set_and_one_that_fits_no_release_is_passed_over():
    assert named(Marks("2.4.0", shown=[(changes.SAVES_BUILT_METRICS, False)])) == ["tensorflow==2.3"]
    shown = [(changes.OPTIMIZER_V2, False), (changes.SAVES_BUILT_METRICS, True), (changes.SAVES_BUILT_METRICS, False)]
    assert named(Marks("2.4.0", shown=shown)) == ["tensorflow==2.4"]


@pytest.mark.parametrize("stored", [*changes.STORED_VERSIONS, "2.3.1", "2.2.4", "2.15.0", None])
def test_the_value_that_a_report_suggests_chooses_that_release(stored):
    for wanted in named(Marks(stored)):
        assert named(Marks(stored), wanted) == [wanted]


@pytest.mark.parametrize(
    "text",
    [
        "tensorflow==2.3",
        "TensorFlow_GPU==2.3.0rc1",
        "tensorflow = 2.3.*",
        "Keras==2.4.3, tensorflow-cpu==2.3.4",
        "numpy==1.18.5\r\ntensorflow==2.3.1\r\n",
    ],
)
def test_requirements_as_people_write_them(text):
    assert named(Marks("2.4.0"), text) == ["tensorflow==2.3"]


@pytest.mark.parametrize("text", ["", "2.3", "tensorflow", "tensorflow>=2.3", "tensorflow==2", "numpy==1.18"])
def test_anything_but_a_pin_is_refused_with_an_example(text):
    with pytest.raises(MigrationError, match="must pin") as caught:
        candidates(Marks("2.4.0"), text)
    assert '--saved-by "tensorflow==2.3"' in caught.value.remedy


@pytest.mark.parametrize(("stored", "text"), [("2.4.0", "tensorflow==2.1"), ("2.2.4", "keras==2.3.1")])
def test_a_word_that_contradicts_the_file_is_refused(stored, text):
    with pytest.raises(MigrationError, match="the file's own version"):
        candidates(Marks(stored), text)


def test_the_file_says_which_of_two_libraries_wrote_it():
    both = "keras==2.3.1 tensorflow==2.1"
    assert named(Marks("2.3.1"), both) == [both]
    assert named(Marks("2.2.4-tf"), both) == ["tensorflow==2.1"]


def test_a_keras_that_knew_no_tensorflow_2_never_had_its_functions():
    found = candidates(Marks("2.2.4"), "keras==2.2.4 tensorflow==2.1")
    assert {origin.has(changes.TF2_FUNCTIONS) for origin in found} == {False}


def test_a_set_in_words():
    assert describe([*candidates(Marks("2.4.0")), *candidates(Marks("2.4.0"))]) == "TensorFlow 2.3 or 2.4"
    assert describe(candidates(Marks("2.4.0"))) == "TensorFlow 2.3 or 2.4"
    assert describe(candidates(Marks("2.2.4", "theano"))) == "Keras 2.2.4 on Theano"
