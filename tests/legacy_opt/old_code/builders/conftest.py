"""The expected numbers of these tests are those of the same code, run on tf_keras as it is."""

import pytest

from tests.support.builders import PLAIN, trained


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def plain():
    return trained(f"def build(): return {PLAIN}")
