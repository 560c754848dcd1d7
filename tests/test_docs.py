"""Runs the examples, and the Python and the commands on each page, in the order in which a reader would."""

import re
import shlex
import shutil

import pytest

from tests.support.cases import ROOT, run_command, run_python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {
    "run_old_checkpoint.py": "Saved resumed.h5 at step 56",
    "migrate.py": "Now at step 56",
    "compare_updates.py": "never used its second moment",
}


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("*.keras", ".*"))
    return tmp_path


def blocks(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs(name, folder):
    result = run_python(f"examples/{name}", cwd=folder)
    assert result.returncode == 0, result.stderr[-3000:]
    assert EXAMPLES[name] in result.stdout


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_the_snippets_of_a_page_run(page, folder):
    """Python blocks in a row are one program. Lines for make and pip are run by `.ci/run` and `install.sh`."""
    program = []

    def flush():
        if program:
            result = run_python("-c", "\n".join(program), cwd=folder)
            assert result.returncode == 0, result.stderr[-3000:]
            program.clear()

    for language, text in blocks(page):
        if language == "python":
            program.append(text)
            continue
        for backend, line in re.findall(r"^(?:KERAS_BACKEND=(\w+) )?keras-migrate (.*)", text, re.MULTILINE):
            flush()
            result = run_command(*shlex.split(line, comments=True), cwd=folder, KERAS_BACKEND=backend or "tensorflow")
            assert result.returncode == int(line.partition("# exits ")[2] or 0), line + result.stdout + result.stderr
    flush()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []
