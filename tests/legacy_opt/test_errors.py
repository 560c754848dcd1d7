import pytest

from legacy_opt.errors import first_line

FRAMES = 'in user code:\n\n    File "own.py", line 3, in call  *\n        return x + y\n\n    TypeError: No such sum.'


@pytest.mark.parametrize("preamble", ["", "Exception encountered when calling layer 'b' (type B).\n\n"])
def test_the_gist_is_the_error_and_not_the_line_of_source(preamble):
    assert first_line(TypeError(preamble + FRAMES)) == "TypeError: No such sum."
