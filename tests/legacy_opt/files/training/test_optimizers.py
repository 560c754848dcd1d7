"""The record of each old optimizer names things that exist."""

import pkgutil

import keras
import pytest

import legacy_opt
from legacy_opt.files.supplied import short_name
from legacy_opt.files.training.optimizers import RECORDS, SHARED_KEYS, Generation


@pytest.mark.parametrize("record", RECORDS.values(), ids=lambda record: f"{record.generation} {record.name}")
def test_its_classes_resolve(record):
    old = pkgutil.resolve_name(record.runs_as)
    assert (old.__name__.removeprefix("Base"), isinstance(old, type)) == (short_name(record.name), True)
    assert issubclass(old, legacy_opt.Optimizer) == (record.generation is Generation.GET_UPDATES)
    assert issubclass(pkgutil.resolve_name(record.becomes), keras.optimizers.Optimizer)
    assert (record.nearest_stock is None) == record.is_wrapper
    if record.nearest_stock:
        assert issubclass(getattr(keras.optimizers, record.nearest_stock), keras.optimizers.Optimizer)


@pytest.mark.parametrize("record", RECORDS.values(), ids=lambda record: f"{record.generation} {record.name}")
def test_its_slots_and_spellings_refer_to_its_settings(record):
    assert {slot.needs for slot in record.slots if slot.needs} | set(record.spellings.values()) <= {
        *record.defaults,
        *SHARED_KEYS[record.generation],
    }
