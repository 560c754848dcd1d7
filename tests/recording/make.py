"""Makes recordings on the real old stacks, which it sets up first. This is `make recordings`."""

import argparse
import fnmatch
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from legacy_opt.errors import MigrationError
from legacy_opt.stacks import install, pythons, table
from tests.recording import boundaries
from tests.support import scripts

HERE = Path(__file__).parent
BYTECODE = "bytecode"
OBSERVATIONS = "observations"
PYTHONS = "2.7 3.6 3.7 3.8 3.9 3.10 3.11 3.12 3.13".split()


def cases():
    sys.path.insert(0, str(HERE))  # The cases import their neighbours as the scripts that the old Pythons run do.
    try:
        from kit import all_cases

        return all_cases()
    finally:
        sys.path.remove(str(HERE))


def kept():
    """Each recording that the tests keep, as the pair of a stack and a case."""
    models = [(stack, name) for name, case in cases().items() for stack in case.stacks]
    observed = [(stack, OBSERVATIONS) for stack in boundaries.entries_by_stack()]
    return [*models, *observed, *scripts.RECORDED, *((BYTECODE, version) for version in PYTHONS)]


def chosen(patterns):
    """The pairs that `patterns` name. A full name may put a case on a stack that it does not list."""
    pairs = [] if patterns else kept()
    for pattern in patterns:
        found = [pair for pair in kept() if pattern in pair or fnmatch.fnmatch("-".join(pair), pattern)]
        found = found or [(stack, name) for name in cases() for stack in table.STACKS if f"{stack}-{name}" == pattern]
        if not found:
            raise MigrationError(
                f"`{pattern}` names no recording.",
                "Name a stack, a case, or both, as in tf24, stateful or k224-stateful.",
            )
        pairs += found
    return list(dict.fromkeys(pairs))


def record_models(stack, names, into):
    _run_on(stack, "record.py", into / "models", *names)


def record_observations(stack, into):
    """One file has the answers of all stacks, by entry."""
    path, entries = into / f"{OBSERVATIONS}.json", boundaries.entries_by_stack()[stack]
    answers = json.loads(_run_on(stack, "observe.py", *entries, stdout=subprocess.PIPE).splitlines()[-1])
    before = json.loads(path.read_text()) if path.exists() else {}
    lines = []
    for entry, stacks in boundaries.stacks_by_entry().items():
        known = before.get(entry, {}) | ({stack: answers[entry]} if entry in answers else {})
        lines.append(f' "{entry}": {json.dumps({name: known[name] for name in stacks if name in known})}')
    into.mkdir(parents=True, exist_ok=True)
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    print(f"recorded {stack}-{OBSERVATIONS}", flush=True)


def record_script(stack, name, into):
    installed = install.set_up(table.named(stack))
    with tempfile.TemporaryDirectory() as folder:
        printed = _run(
            [installed.python, scripts.FOLDER / name], installed.environment(), stack, subprocess.PIPE, folder
        )
    (into / "scripts").mkdir(parents=True, exist_ok=True)
    (into / "scripts" / scripts.printed_by(stack, name).name).write_text(printed.splitlines()[-1] + "\n")
    print(f"recorded {stack}-{name}", flush=True)


def _run_on(stack, script, *arguments, stdout=None):
    installed = install.set_up(boundaries.stack_and_mode(stack)[0])
    environment = {**installed.environment(), "TF_CPP_MIN_LOG_LEVEL": "3"}
    return _run([installed.python, script, stack, *arguments], environment, stack, stdout)


def record_bytecode(version, into):
    # `find_python` wants one that can make an environment, which 2.7 cannot.
    python = next((python for python in pythons._candidates(version) if _is_python(python, version)), None)
    if python is None:
        raise MigrationError(f"There is no Python {version}.", f"Install it, as with `pyenv install {version}`.")
    # Bytecode holds the name of its file, and Python would make a script's name a path of this machine.
    program = "exec(compile(open({0!r}).read(), {0!r}, 'exec'))".format("record_bytecode.py")
    printed = _run([python, "-c", program], install.inherited_variables(), f"Python {version}", subprocess.PIPE)
    (into / BYTECODE).mkdir(parents=True, exist_ok=True)
    (into / BYTECODE / f"{version}.json").write_text(printed)
    print(f"recorded {BYTECODE}-{version}", flush=True)


def _is_python(python, version):
    result = subprocess.run([python, "-V"], capture_output=True, text=True, check=False)
    return f"Python {version}." in result.stdout + result.stderr and not result.returncode


def _run(command, environment, where, stdout=None, folder=HERE):
    result = subprocess.run(
        command, cwd=folder, env=environment, stdout=stdout, stderr=subprocess.PIPE, text=True, check=False
    )
    if result.returncode:  # Otherwise, it holds only pages of warnings.
        raise MigrationError(f"{result.stderr[-3000:]}\nRecording failed on {where}.", "Correct the case.")
    return result.stdout


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="stacks, cases, or patterns for STACK-CASE")
    parser.add_argument("--into", type=Path, default=HERE.parent / "data")
    arguments = parser.parse_args()
    try:
        pairs, into = chosen(arguments.only), arguments.into.absolute()
    except MigrationError as error:
        parser.error(str(error))
    jobs = [(record_bytecode, version) for stack, version in pairs if stack == BYTECODE]
    jobs += [(record_observations, stack) for stack, name in pairs if name == OBSERVATIONS]
    jobs += [(record_script, *pair) for pair in pairs if pair in scripts.RECORDED]
    models = [(stack, name) for stack, name in pairs if name in cases()]
    for stack in dict(models):
        jobs.append((record_models, stack, [name for other, name in models if other == stack]))
    status = 0
    for job, *what in jobs:
        try:
            job(*what, into)
        except MigrationError as error:  # One missing Python should not cost the other stacks.
            print(error, file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
