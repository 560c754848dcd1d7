"""What needs only `modern_opt` and Keras. `tests/runtime.sh` runs this where nothing else of ours is installed."""

import importlib.util
import json
import pkgutil
import sys
import tomllib
import zipfile
from pathlib import Path

import keras
import pytest

import modern_opt
from modern_opt.core import keras_private
from tests.support.cases import DATA, ROOT, Case

TRANSLATED = [
    path
    for path in sorted(DATA.glob("released/*/converted/*.keras"))
    if "modern_opt.translated>" in zipfile.Path(path, "config.json").read_text()
]


@pytest.mark.slow
@pytest.mark.parametrize("path", TRANSLATED, ids=lambda path: path.stem)
def test_a_model_with_translated_code_trains_on_as_it_did_on_its_old_stack(path):
    Case(path.stem).assert_reproduced_by(keras.saving.load_model(path))


def test_one_of_them_has_a_layer_and_an_optimizer_of_the_user():
    configs = [json.dumps(zipfile.Path(path, "config.json").read_text()) for path in TRANSLATED]
    assert any("TranslatedLayer" in config and "TranslatedOptimizer" in config for config in configs)


def test_a_private_module_that_moved_fails_only_what_needs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "keras.src.backend.common.masking", None)
    spec = importlib.util.spec_from_file_location("again", keras_private.__file__)
    spec.loader.exec_module(again := importlib.util.module_from_spec(spec))
    with pytest.raises(ImportError, match="Upgrade keras-migrate-runtime"):
        again.mask_of(keras.ops.ones(1))


@pytest.mark.skipif(not (ROOT / "setup.py").exists(), reason="it reads the checkout")
def test_the_runtime_lists_every_package_and_has_the_version_of_the_whole():
    project = tomllib.loads(Path(modern_opt.__file__).with_name("pyproject.toml").read_text())
    found = [module.name for module in pkgutil.walk_packages(modern_opt.__path__, "modern_opt.") if module.ispkg]
    assert project["tool"]["setuptools"]["packages"] == ["modern_opt", *found]
    assert f'version="{project["project"]["version"]}"' in (ROOT / "setup.py").read_text()
