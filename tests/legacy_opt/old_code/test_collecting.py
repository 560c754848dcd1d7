import tf_keras

from legacy_opt.old_code.collecting import load_code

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
