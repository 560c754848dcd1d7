from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

from legacy_opt import running_release
from legacy_opt.old_code.era import named
from legacy_opt.old_code.importer import Importer
from tests.support.rules import release

ONES, ZEROS, CONDITION = np.ones((2, 2), "float32"), np.zeros((2, 2), "float32"), [True, False]
BY_ROWS, BY_COLUMNS = [[1, 1], [0, 0]], [[1, 0], [1, 0]]


def for_code(era, library):
    return Importer(replace(named(era), follows_files=True)).import_module(library)


@pytest.mark.parametrize(("era", "alone"), [("keras-2.2", BY_ROWS), ("tf-2", BY_COLUMNS)])
def test_the_release_of_the_file_wins_over_the_era_of_the_code(era, alone):
    where = for_code(era, "tensorflow").where
    assert where(CONDITION, ONES, ZEROS).numpy().tolist() == alone
    for by, wanted in (("tf 1.15", BY_ROWS), ("tf 2.0", BY_COLUMNS)):
        assert running_release.bound_to(release(by), where)(CONDITION, ONES, ZEROS).numpy().tolist() == wanted
    assert where(CONDITION, ONES, ZEROS).numpy().tolist() == alone


@pytest.mark.parametrize(("by", "shape"), [("keras 2.2.4", (2, 3, 4, 4)), ("keras 2.3.1", (2, 3, 4, 3, 4))])
def test_batch_dot_in_old_code_has_the_shape_of_its_release(by, shape):
    batch_dot, x = for_code("keras-2.2", "keras").backend.batch_dot, tf.ones((2, 3, 4, 5))
    assert running_release.bound_to(release(by), batch_dot)(x, x, 3).shape == shape
