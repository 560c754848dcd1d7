import pytest

from tests.support.cases import run_command


@pytest.mark.slow
def test_a_tree_converts_past_a_bad_file_and_a_rerun_skips_what_is_done(tree, tmp_path):
    result = run_command("convert", tree, "-o", tmp_path / "new", "--jobs", "2")
    assert (result.returncode, result.stdout.splitlines()[-1]) == (2, "5 models: 4 verified, 1 refused")
    (tmp_path / "new" / "k224-sgd" / "model.keras").unlink()
    result = run_command("convert", tree, "-o", tmp_path / "new")
    assert (result.stdout.count("from an earlier run"), len(list((tmp_path / "new").rglob("*.keras")))) == (3, 4)
