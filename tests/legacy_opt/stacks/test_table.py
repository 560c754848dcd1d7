import pytest

from legacy_opt.errors import MigrationError
from legacy_opt.files import changes
from legacy_opt.files.origin import Origin
from legacy_opt.stacks import table


@pytest.mark.parametrize(
    ("origin", "name"),
    [
        (Origin("2.4.0", (2, 3)), "tf23"),
        (Origin("2.1.6-tf", (1, 12)), "tf112"),
        (Origin("2.2.4", None), "k224"),
        (Origin("2.2.4", None, "theano"), "k224-theano"),
        (Origin("2.2.4", None, runs_on=(1, 12)), "k224-tf112"),
        (Origin("2.2.4", None, runs_on=(1, 1)), "k224-tf14"),
        (Origin("2.3.1", None, runs_on=(2, 1)), "k231-tf21"),
        (Origin("2.3.1", None, runs_on=(2, 8)), "k231-tf22"),
        (Origin("2.0.7", None, runs_on=(1, 4)), "k207"),
        (Origin("1.0.8", None), "k122"),
        (Origin(None, None, "theano"), "k122-theano09"),
    ],
)
def test_a_release_gets_its_own_stack_or_the_nearest(origin, name):
    assert table.stack_for(origin) == table.named(name)


def test_every_release_that_a_stored_version_can_mean_has_a_stack():
    for stored, releases in changes.STORED_VERSIONS.items():
        for release in releases:
            assert table.stack_for(Origin(stored, release)).origin.tensorflow == release


def test_every_package_is_pinned():
    assert [pin for stack in table.STACKS.values() for pin in stack.packages if "==" not in pin] == []


@pytest.mark.parametrize(
    ("origin", "what"), [(Origin("2.2.4", None, "cntk"), "Cntk"), (Origin("2.99.0", (2, 99)), "TensorFlow 2.99")]
)
def test_a_release_without_a_stack_is_refused(origin, what):
    with pytest.raises(MigrationError, match=f"no recipe .*{what}.* --reference PATH"):
        table.stack_for(origin)


def test_an_unknown_name_is_refused():
    with pytest.raises(MigrationError, match="Names look like"):
        table.named("tf99")


def test_keras_207_gets_a_tensorflow_on_which_it_can_make_a_variable():
    assert {stack.origin.runs_on for name, stack in table.STACKS.items() if name.startswith("k207-tf")} == set()
    assert table.named("k207").origin.runs_on == (1, 3)
