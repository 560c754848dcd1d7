import shutil

import pytest

from tests.support.cases import Case


@pytest.fixture
def tree(tmp_path):
    for name in ("k224-sgd", "k231-json-functional", "tf210-savedmodel-classifier", "tf215-sgd-keras"):
        shutil.copytree(Case(name).folder, tmp_path / "old" / name)
    (tmp_path / "old" / "broken.h5").write_text("")
    return tmp_path / "old"
