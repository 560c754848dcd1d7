"""`keras-migrate run` against what the real stacks printed. Each release of standalone Keras is downloaded once."""

import json

import pytest

import migration
from tests.support import scripts
from tests.support.cases import run_command

pytestmark = pytest.mark.slow


def flat(value, path=""):
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: leaf for name, item in items for key, leaf in flat(item, f"{path}/{name}").items()}


def assert_printed(result, path):
    assert result.returncode == 0, result.stderr[-3000:]
    got, wanted = json.loads(result.stdout.splitlines()[-1]), json.loads(path.read_text())
    assert flat(got) == {
        key: pytest.approx(value, rel=1e-4, abs=1e-6) if isinstance(value, float) else value
        for key, value in flat(wanted).items()
    }


@pytest.mark.parametrize(("stack", "name"), scripts.RECORDED)
def test_a_script_prints_what_it_printed_on_its_stack(stack, name, tmp_path):
    result = run_command("run", "--era", scripts.ERAS[stack], scripts.FOLDER / name, cwd=tmp_path)
    assert_printed(result, scripts.printed_by(stack, name))
    if name == "standalone.py":
        assert migration.convert(tmp_path / "plain.h5").status == "verified"


@pytest.mark.parametrize("is_offline", [False, True])
def test_a_script_of_2018_runs_on_the_real_keras_and_on_its_imitation(tmp_path, is_offline):
    offline = {"KERAS_MIGRATE_CACHE": str(tmp_path / "empty"), "PIP_NO_INDEX": "1"} if is_offline else {}
    result = run_command("run", scripts.FOLDER / "train_2018.py", "--epochs", "3", cwd=tmp_path, **offline)
    assert_printed(result, scripts.FOLDER / "train_2018.json")
    assert result.stderr.count("An imitation on tf_keras runs in its place") == is_offline
    assert migration.convert(tmp_path / "best.hdf5").status == "verified"
