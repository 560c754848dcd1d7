import json

import pytest

from tests.support.cases import Case, edited_h5, run_command, run_python

FRAMEWORKS = "print(sorted({'tensorflow', 'keras', 'tf_keras'} & set(sys.modules)))"


def test_help_and_inspect_import_no_framework():
    sources = [
        str(Case(name).source) for name in ("k224-lambda-closure", "tf210-savedmodel-classifier", "tf215-adam-keras")
    ]
    calls = "".join(f"main({arguments!r}, standalone_mode=False)\n" for arguments in (["--help"], ["--version"]))
    result = run_python(
        "-c",
        f"import sys, migration\nfrom migration.cli.main import main\n{calls}for s in {sources}: "
        f"str(migration.inspect(s))\n{FRAMEWORKS}",
    )
    assert result.stdout.splitlines()[-1] == "[]", result.stderr


def test_modern_opt_needs_no_tensorflow_on_jax():
    result = run_python(
        "-c",
        f"import sys; sys.modules['tensorflow'] = None; import modern_opt; del sys.modules['tensorflow']; {FRAMEWORKS}",
        KERAS_BACKEND="jax",
    )
    assert result.stdout.strip() == "['keras']", result.stderr


def test_a_refusal_is_one_message_and_exit_2(tmp_path):
    result = run_command("convert", tmp_path / "gone.h5")
    assert (result.returncode, result.stdout, result.stderr) == (
        2,
        "",
        f"refused: {tmp_path}/gone.h5 does not exist. Check the path.\n",
    )
    assert json.loads(run_command("convert", tmp_path / "gone.h5", "--json").stdout)["status"] == "refused"


def test_names_from_a_file_stay_text(tmp_path):
    layer = {"class_name": "[red]\x1b[2JEvil", "config": {"name": "x"}}
    path = edited_h5("k224-adam", tmp_path, lambda config: config["config"]["layers"].append(layer))
    for command in ("inspect", "convert"):
        result = run_command(command, path, FORCE_COLOR="")
        assert result.returncode == 2
        assert "[red]\\x1b[2JEvil" in result.stdout + result.stderr
        assert "\x1b" not in result.stdout + result.stderr


def test_convert_is_quiet_and_exits_3_for_partial(out):
    result = run_command("convert", Case("k224-rmsprop-decay").source, "-o", out, TF_USE_LEGACY_KERAS="1")
    assert (result.returncode, result.stderr) == (3, "")
    assert result.stdout.splitlines()[2] == "Problems"


def test_a_mismatched_tf_keras_gets_a_clear_message(monkeypatch):
    from legacy_opt import environment

    monkeypatch.setattr(environment, "tensorflow_version", lambda: "2.99.0")
    with pytest.raises(environment.MigrationError, match=r"tf-keras==2\.99"):
        environment.require_matching_tf_keras.__wrapped__()


@pytest.mark.slow
def test_another_python_can_be_the_reference(out):
    import sys

    import migration

    wrapper = out.with_name("python")  # Today's Python with tf_keras stands in for an old environment.
    wrapper.write_text(f'#!/bin/sh\nTF_USE_LEGACY_KERAS=1 exec "{sys.executable}" "$@"\n')
    wrapper.chmod(0o755)
    report = migration.convert(Case("tf215-adam").source, out, reference=wrapper)
    assert report.status == "verified", report
    assert "losses on the old stack" in [check.name for check in report.checks]
    with pytest.raises(migration.MigrationError, match="cannot be run"):
        migration.verify(Case("tf215-adam").source, out, reference=out.with_name("no-python"))
