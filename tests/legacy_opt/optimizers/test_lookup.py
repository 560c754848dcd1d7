import pytest

import legacy_opt
from legacy_opt.optimizers.lookup import find_class


def test_of_two_classes_with_one_name_the_supplied_one_wins_and_never_the_newest():
    older = type("Namesake", (legacy_opt.Optimizer,), {})
    assert find_class("namesake") is older
    newer = type("Namesake", (legacy_opt.Optimizer,), {})
    for supplied in (older, newer):
        assert find_class("Namesake", {"Namesake": supplied}) is supplied
        assert find_class("namesake", {"Namesake": supplied}) is supplied
    with pytest.raises(legacy_opt.MigrationError, match="2 optimizer classes are called 'Namesake'"):
        find_class("Namesake")


def test_a_built_in_gives_way_only_to_a_supplied_class():
    own = type("Adamax", (legacy_opt.Optimizer,), {})
    assert find_class("adamax") is legacy_opt.Adamax
    assert find_class("adamax", {"Adamax": own}) is own
