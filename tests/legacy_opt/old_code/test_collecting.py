import numpy as np
import pytest
import tf_keras

import migration
from legacy_opt.old_code import oldness
from legacy_opt.old_code.collecting import load_code
from tests.support.cases import THIRD_PARTY
from tests.support.writing import written

REGISTERS = """
from keras.utils import get_custom_objects
SEEN = list(get_custom_objects())
get_custom_objects()[{name!r}] = lambda x: x
"""


def test_what_one_piece_of_code_registers_is_not_seen_by_another(tmp_path):
    for name in ("snake", "ladder"):
        (tmp_path / f"{name}.py").write_text(REGISTERS.format(name=name))
    first, second = load_code(tmp_path / "snake.py"), load_code(tmp_path / "ladder.py")
    assert first.objects.keys() & {"snake", "ladder"} == {"snake"}
    assert second.objects.keys() & {"snake", "ladder"} == {"ladder"}
    assert "snake" not in second.constants["SEEN"]
    assert not tf_keras.utils.get_custom_objects().keys() & {"snake", "ladder"}


def test_a_package_is_searched_through_its_modules_and_its_custom_objects(tmp_path):
    files = {
        "__init__.py": "def get_custom_objects():\n    return {'stored_name': lambda x: x}\n",
        "nets/layers.py": "import keras\nclass Capsule(keras.layers.Layer):\n    pass\n",
        "train.py": "def main():\n    raise SystemExit\nmain()\n",
    }
    write_all(tmp_path / "project", files)
    assert load_code(tmp_path / "project").objects.keys() & {"stored_name", "Capsule", "main"} == {
        "stored_name",
        "Capsule",
    }


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("package", "name"),
    [("tensorflow_addons", "Addons>Sparsemax"), ("tensorflow_model_optimization", "PruneLowMagnitude")],
)
def test_an_unedited_library_is_code(package, name):
    if not (THIRD_PARTY / package).exists():
        pytest.skip("it has no wheel for this Python")
    assert load_code(THIRD_PARTY / package).find(name).__module__.startswith(package)


def test_a_callable_object_is_found_under_the_name_that_keras_saved(tmp_path):
    source = "class Sum:\n    __name__ = 'a_plus_b'\n    def __call__(self, t, y):\n        return 3\nboth = Sum()\n"
    (tmp_path / "sums.py").write_text(source)
    assert load_code(tmp_path / "sums.py").find("a_plus_b")(0, 0) == 3


def write_all(folder, files):
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(source)


def test_an_installed_package_is_old_code_if_its_layers_lie_deep(tmp_path, monkeypatch):
    layer = "from tensorflow import keras\nclass Deep(keras.layers.Layer):\n    pass\n"
    write_all(tmp_path / "site", {"nets/__init__.py": "", "nets/layers/__init__.py": layer})
    write_all(tmp_path, {"own.py": "from nets.layers import Deep\n"})
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert issubclass(load_code(tmp_path / "own.py").find("Deep"), tf_keras.layers.Layer)


def test_a_general_library_with_one_module_for_keras_is_not(tmp_path):
    write_all(tmp_path, {f"tools/part{i}.py": "" for i in range(9)} | {"tools/hooks/callback.py": "import keras\n"})
    assert not oldness.is_old("tools", tmp_path / "tools", is_users=False)


def test_a_file_that_only_gathers_objects_has_the_era_of_their_modules(tmp_path):
    first = "import keras\nfrom keras.engine.topology import Layer\nVERSION = keras.__version__\n"
    write_all(tmp_path, {"first.py": first, "own.py": "from first import VERSION\n"})
    assert load_code(tmp_path / "own.py").constants["VERSION"] == load_code(tmp_path / "first.py").constants["VERSION"]


@pytest.mark.parametrize(("second", "is_reported"), [(3, True), (2, False)])
def test_two_modules_that_define_one_name(tmp_path, out, second, is_reported):
    layer = "import keras\nclass Own(keras.layers.Layer):\n    def call(self, x):\n        return {} * x\n"
    files = {"__init__.py": "", "first.py": layer.format(2), "second.py": "\n" + layer.format(second)}
    write_all(tmp_path / "nets", files)
    own = {"class_name": "Own", "config": {"name": "own", "batch_input_shape": [None, 1]}}
    path, choice = written(tmp_path, "2.2.4", [own], "mse", "from nets.first import Own\n")
    problems = migration.convert(path, out, code=[tmp_path / "nets"], verify=False).problems
    assert any("first.py, second.py" in problem for problem in problems) == is_reported
    assert not migration.convert(path, out, code=[tmp_path / "nets", choice], force=True).problems
    assert migration.load_model(out).predict_on_batch(np.ones((1, 1))) == 2
