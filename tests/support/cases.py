"""Recordings from the real old stacks. `docs/contributing.md` says how they were made."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests" / "data"
THIRD_PARTY = ROOT / os.environ.get("THIRD_PARTY", ".venv/third-party")
GROUPS = ("resume", "reported", "models", "evidence")
OTHER_FORMS = ("projects", "ecosystem", "custom")
"""These name no final weights."""


def as_config(value):
    """`{"class": ..., "kwargs": ...}`, as the recordings name an optimizer, in Keras's form."""
    if isinstance(value, dict) and "class" in value:
        return {"class_name": value["class"], "config": {key: as_config(item) for key, item in value["kwargs"].items()}}
    return value


class Case:
    def __init__(self, name):
        (self.folder,) = [path for group in (*GROUPS, *OTHER_FORMS) if (path := DATA / group / name).exists()]
        self.spec = json.loads((self.folder / "case.json").read_text())
        self.data = dict(np.load(self.folder / "expected.npz"))
        self.source = next(
            p
            for n in (
                self.spec.get("source", "model.h5"),
                "model.keras",
                "saved_model",
                "model",
                "model.json",
                "model.yaml",
            )
            if (p := self.folder / n).exists()
        )
        self.arguments = {
            "weights": next(
                (self.folder / n for n in ("weights.h5", "weights.ckpt") if any(self.folder.glob(n + "*"))), None
            ),
            "optimizer": as_config(self.spec.get("optimizer")),
            "loss": self.spec.get("loss"),
            "code": [self.folder / name for name in self.spec.get("needs", ())],
        }
        self.arguments |= {"weights": self.folder / self.spec["weights"]} if "weights" in self.spec else {}
        self.arguments |= {key: str(self.folder / value) for key, value in self.spec.get("options", {}).items()}
        hint = self.spec.get("hint", {})  # What the user must say, where the file leaves it open.
        self.told = {"saved_by": hint.get("saved_by")}
        self.told |= {key: hint[key] for key in ("loss", "select", "by_name") if key in hint}
        self.told["code"] = [*self.arguments["code"], *([self.folder / hint["code"]] if "code" in hint else [])]
        self.lacks_state = self.spec.get("expect") == "partial"
        self.ran_eagerly = "TensorFlow 2." in self.spec["stack"]

    def arrays(self, kind):
        found = [self.data[key] for index in range(len(self.data)) if (key := f"{kind}{index}") in self.data]
        return [array.astype(object) if array.dtype.kind == "U" else array for array in found]

    def batch(self, kind, step=0):
        arrays = [array[step] if "w0" in self.data else array for array in self.arrays(kind)]
        keys = self.spec.get({"x": "input_keys", "t": "output_keys"}[kind])
        return dict(zip(keys, arrays, strict=True)) if keys else arrays[0] if len(arrays) == 1 else arrays

    def close(self, got, wanted):
        return np.shape(got) == wanted.shape and np.allclose(
            got, wanted, self.spec.get("rtol", 1e-4), self.spec.get("atol", 1e-5)
        )

    def _loss(self, model, method, step=0):
        model.reset_metrics()
        return np.ravel(getattr(model, method)(self.batch("x", step), self.batch("t", step)))[0]

    def assert_reproduced_by(self, model):
        got = model.predict_on_batch(self.batch("x"))
        got = (
            [got[key] for key in sorted(got)]
            if isinstance(got, dict)
            else got
            if isinstance(got, list | tuple)
            else [got]
        )
        for y, wanted in zip(got, self.arrays("y"), strict=True):
            assert self.close(np.asarray(y, float), wanted), "predictions"
        if "loss" in self.data and not self.arguments["weights"]:
            assert self.close(self._loss(model, "test_on_batch"), self.data["loss"].reshape(())), "loss"
        for step, wanted in enumerate(() if self.lacks_state else self.data.get("losses", ())):
            assert self.close(self._loss(model, "train_on_batch", step), wanted), f"loss of resumed step {step + 1}"
        for name, wanted in () if self.lacks_state else self.final_weights():
            assert self.close(weight_named(model, name), wanted), f"final {name}"

    def final_weights(self):
        """Each as `("layer/role", value)`. Their order differs between generations."""
        has_no_names = self.folder.parent.name in OTHER_FORMS
        return [] if has_no_names else list(zip(self.spec.get("weight_names", ()), self.arrays("w"), strict=True))


def _layers_in(model):
    for layer in model.layers:
        yield from _layers_in(layer) if hasattr(layer, "layers") else [layer]


def weight_named(model, name):
    """The value of `layer/role` in a model of any Keras, at any depth."""
    layer_name, role = name.split("/")
    (layer,) = [layer for layer in _layers_in(model) if layer.name == layer_name]
    pairs = zip(layer.weights, layer.get_weights(), strict=True)
    (value,) = [value for variable, value in pairs if variable is getattr(layer, role)]
    return value


def names(group):
    return sorted(path.name for path in (DATA / group).iterdir())


def one_of_each_model(cases):
    """Many models were recorded on several stacks, whose names come first in theirs."""
    stack = r"^(k\d+|tf\d+|theano)(-theano|-graph|-tf21|-tfa\d+|-no-v2|-eager)?-"
    return set({re.sub(stack, "", name): name for name in reversed(cases)}.values())


def edited_h5(name, folder, edit, attribute="model_config"):
    """A copy of a case's H5 file, after `edit` has changed one of its configs in place."""
    path = Path(shutil.copyfile(Case(name).source, folder / "model.h5"))
    with h5py.File(path, "r+") as file:
        config = json.loads(file.attrs[attribute])
        edit(config)
        file.attrs[attribute] = json.dumps(config)
    return path


def run_python(*arguments, cwd=ROOT, timeout=600, **environment):
    environment = {**os.environ, "PYTHONPATH": str(ROOT), **environment}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=timeout, check=False
    )


def run_command(*arguments, **options):
    return run_python("-m", "migration", *arguments, **options)


def source_trees():
    """The syntax tree of each module of the three packages, by its path."""
    paths = [path for package in ("legacy_opt", "migration", "modern_opt") for path in (ROOT / package).rglob("*.py")]
    return {path.relative_to(ROOT).as_posix(): ast.parse(path.read_text()) for path in paths}
