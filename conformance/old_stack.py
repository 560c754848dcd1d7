"""A running old stack, and the recordings that it has made."""

import json
import select
import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NotRequired, TypedDict

import numpy as np

from conformance.design import Design
from conformance.old.building import PRELUDE
from legacy_opt.files import changes
from legacy_opt.stacks import install
from legacy_opt.stacks.table import Stack

_ROOT = Path(__file__).parents[1]
_REQUESTS_IN_A_LIFE = 150
"""Old releases leak, and get slower with each model."""
_SECONDS_TO_RESUME = 90
"""Some releases never end loading a nested model that they wrote themselves."""


class Arguments(TypedDict):
    source: str
    weights: NotRequired[str]
    optimizer: NotRequired[dict[str, object]]
    loss: NotRequired[str]


class Answer(TypedDict, total=False):
    """`kept` lists the outputs of the design that the model has, and `layers` what each of those depends on."""

    error: str
    known: list[str]
    arguments: Arguments
    inputs: list[dict[str, str]]
    kept: list[int]
    layers: list[list[str]]
    steps: list[int]


@dataclass
class Recording:
    design: Design
    folder: Path
    answer: Answer

    @cached_property
    def _arrays(self) -> dict[str, np.ndarray]:
        with np.load(self.folder / "numbers.npz") as found:
            return {name: array.astype(object) if array.dtype.kind == "U" else array for name, array in found.items()}

    def under(self, prefix: str) -> dict[str, np.ndarray]:
        """`number` and `nudged` for the results of the two runs, `x0`, `t1`, `w0` and so on for the batches."""
        start = f"{prefix}/"
        return {name.removeprefix(start): array for name, array in self._arrays.items() if name.startswith(start)}


class OldStack:
    """Starts the stack when a request first needs it. What `folder` holds already is not made again."""

    def __init__(self, stack: Stack, folder: Path, first_line: str = "") -> None:
        self.stack, self.folder, self._first_line = stack, folder, first_line
        self._process: subprocess.Popen[str] | None = None
        self._requests = 0
        folder.mkdir(parents=True, exist_ok=True)

    def known(self, sources: Iterable[str]) -> set[str]:
        """The expressions among `sources` that this release can evaluate."""
        path, wanted = self.folder / "known.json", set(sources)
        found: dict[str, bool] = json.loads(path.read_text()) if path.exists() else {}
        if new := sorted(wanted - set(found)):
            answer = self._ask({"sources": new})
            if "error" in answer:
                raise RuntimeError(f"{self.stack.title} does not start: see {self.folder / 'log.txt'}")
            found |= {source: source in answer["known"] for source in new}
            write_whole(path, json.dumps(found))
        return {source for source in wanted if found[source]}

    def record(self, design: Design, begun: Recording | None = None) -> Recording:
        """With `begun`, the stack loads that recording's file, and builds nothing."""
        folder = self.folder / design.key
        path = folder / "answer.json"
        if not path.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            request = {"design": json.loads(design.as_json()), "folder": str(folder), "eager": self._is_eager(design)}
            if begun and design.begun:
                source = str(begun.folder / begun.answer["arguments"]["source"])
                parts = {"inputs": begun.answer["inputs"], "kept": begun.answer["kept"]}
                request["begun"] = {"path": source, "edit": design.begun.edit, **parts}
            write_whole(path, json.dumps(self._ask(request)))
        return Recording(design, folder, json.loads(path.read_text()))

    def script_of(self, recording: Recording) -> Path:
        """The Python that made a model, as a file that runs alone."""
        imports = "import keras" if self.stack.origin.standalone else "from tensorflow import keras"
        imports += "" if self.stack.origin.backend == "theano" else "\nimport tensorflow as tf"
        lines = (recording.folder / "model.py").read_text(encoding="utf-8")
        if recording.design.deferred:  # Only its data shows the inputs.
            batch = [f"np.zeros({x.shape}, {x.dtype.name!r})" for x in recording.under("x0").values()]
            lines += f"model.fit({batch[0]})\n" * (len(batch) == 1)
        path = recording.folder / "script.py"
        path.write_text("\n".join((imports, PRELUDE, self._first_line, lines)), encoding="utf-8")
        return path

    def _is_eager(self, design: Design) -> bool:
        """Only packed models, and only where eager steps take the same code as traced ones."""
        has_one_loop = self.stack.origin.has(changes.ACCURACY_FOLLOWS_TARGETS)  # Both came with `train_step`.
        return has_one_loop and len(design.outputs) > 1 and not design.needs_tracing

    def _ask(self, request: dict[str, object]) -> Answer:
        if self._requests >= _REQUESTS_IN_A_LIFE:
            self.close()
        self._process = process = self._process or self._start()
        self._requests += 1
        assert process.stdin and process.stdout
        print(json.dumps(request), file=process.stdin, flush=True)
        if "begun" in request and not select.select([process.stdout], [], [], _SECONDS_TO_RESUME)[0]:
            process.kill()
        if line := process.stdout.readline():
            answer: Answer = json.loads(line)
            return answer
        self.close()
        return {"error": f"The old stack ended with status {process.returncode}."}

    def _start(self) -> "subprocess.Popen[str]":
        installed, library = install.set_up(self.stack), "keras" if self.stack.origin.standalone else "tf.keras"
        with (self.folder / "log.txt").open("w") as log:
            return subprocess.Popen(
                [installed.python, "-m", "conformance.old.server", library, self._first_line],
                cwd=_ROOT,
                env=installed.environment() | {"CUDA_VISIBLE_DEVICES": "", "PYTHONDONTWRITEBYTECODE": ""},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )

    def close(self) -> None:
        if self._process:
            self._process.communicate()
        self._process, self._requests = None, 0


def write_whole(path: Path, text: str) -> None:
    """An interrupted run leaves no half of a file for the next to trip over."""
    staged = path.with_suffix(".part")
    staged.write_text(text)
    staged.replace(path)
