import pytest
import tf_keras

from legacy_opt.old_code.collecting import load_code
from tests.support.cases import THIRD_PARTY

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
    for name, source in files.items():
        (tmp_path / "project" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "project" / name).write_text(source)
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
