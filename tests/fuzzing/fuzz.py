"""Fuzzes a parser of ours with atheris. Any error but a refusal is a finding.

usage: python tests/fuzzing/fuzz.py bytecode|checkpoint|config|saver|tfjs|archive CORPUS_FOLDER -max_total_time=600
"""

import base64
import contextlib
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["legacy_opt", "migration"]):
    import h5py

    from legacy_opt.errors import MigrationError
    from legacy_opt.files.containers import tensor_bundle as bundle
    from legacy_opt.files.expressions import lambdas
    from legacy_opt.files.expressions.nodes import UntranslatableError
    from legacy_opt.files.reader import open_source
    from migration import inspect

DATA = Path(__file__).parents[1] / "data"
SCRATCH = Path(tempfile.mkdtemp())
SAVED_MODEL = SCRATCH / "saved_model"
WEIGHTS = DATA / "reported" / "k231-json-functional" / "weights.h5"


def bytecode(data):
    config = {"function": [base64.b64encode(data).decode(), [1], [2.0, 3]], "arguments": {}}
    with contextlib.suppress(UntranslatableError, MigrationError):
        lambdas.function_name(config)
        lambdas.recover(config, tf1=bool(len(data) % 2))


def bytecode_seeds():
    for path in DATA.glob("*/*lambda*/model.h5"):
        with open_source(path) as source:
            for layer in source.model.walk():
                if layer.kind == "Lambda":
                    text = layer.settings["function"][0]
                    yield text.encode("raw_unicode_escape") if "\0" in text else base64.b64decode(text)


def checkpoint(data):
    """The first byte picks the file: the index, the arrays with the object graph, or the SavedModel's graph."""
    files = sorted(path for path in SAVED_MODEL.rglob("*") if path.is_file())
    path = files[data[0] % len(files)] if data else files[0]
    original = path.read_bytes()
    path.write_bytes(data[1:])
    try:
        with contextlib.suppress(MigrationError):
            inspect(SAVED_MODEL)
    finally:
        path.write_bytes(original)


def checkpoint_seeds():
    shutil.copytree(DATA / "reported" / "tf24-savedmodel-string-lookup" / "saved_model", SAVED_MODEL)
    bundle._masked_crc = lambda data: _AnyChecksum()  # Or nearly every mutation would end at the checksum.
    for index, path in enumerate(sorted(path for path in SAVED_MODEL.rglob("*") if path.is_file())):
        yield bytes([index]) + path.read_bytes()


class _AnyChecksum:
    def __ne__(self, other):
        return False


def config(data):
    path = SCRATCH / "model.json"
    path.write_bytes(data)
    for weights in (WEIGHTS, EMPTY):
        with contextlib.suppress(MigrationError):
            inspect(path, weights=weights, optimizer="Adam", loss="mse")


def config_seeds():
    with h5py.File(EMPTY, "w") as file:
        file.attrs["layer_names"] = ["none"]
        file.create_group("none")
    yield from (path.read_bytes() for path in DATA.glob("reported/*/model.[jy]*"))
    for path in DATA.glob("reported/*/model.h5"):
        with h5py.File(path) as file:
            model = json.loads(file.attrs["model_config"])
        layers = model["config"] if isinstance(model["config"], list) else model["config"]["layers"]
        for layer in layers:  # Without weights to match, the rules run too.
            if "units" in layer["config"] or "filters" in layer["config"]:
                layer.update(class_name="Activation", config={"name": layer["config"]["name"], "activation": "relu"})
        yield json.dumps(model).encode()


def _inspect_with(name, data, source=None, **options):
    (SCRATCH / name).write_bytes(data)
    with contextlib.suppress(MigrationError):
        inspect(source or SCRATCH / name, **options)


def saver(data):
    options = {"weights": SCRATCH / "weights.ckpt", "optimizer": "Adam", "loss": "mse"}
    _inspect_with("weights.ckpt.index", data, DATA / "models" / "k231-saver-adam" / "model.json", **options)


def saver_seeds():
    shutil.copytree(DATA / "models" / "k231-saver-adam", SCRATCH, dirs_exist_ok=True)
    bundle._masked_crc = lambda data: _AnyChecksum()
    yield from (path.read_bytes() for path in DATA.glob("models/*-saver-*/*.index"))


def tfjs(data):
    _inspect_with("model.json", data)


def tfjs_seeds():
    shutil.copytree(DATA / "projects" / "tfjs-layers", SCRATCH, dirs_exist_ok=True)
    stored = (SCRATCH / "model.json").read_bytes()
    yield stored
    yield stored.replace(b'"shape": [3]', b'"shape": [12], "quantization": {"dtype": "uint8", "min": 0, "scale": 1}')


def archive(data):
    _inspect_with("model.tar", data)


def archive_seeds():
    for kind in ("zip", "tar", "gztar", "bztar", "xztar"):
        yield Path(shutil.make_archive(SCRATCH / "seed", kind, DATA / "projects" / "export-saved-model")).read_bytes()


EMPTY = SCRATCH / "empty.h5"

if __name__ == "__main__":
    target = sys.argv.pop(1)
    os.makedirs(sys.argv[1], exist_ok=True)
    for number, seed in enumerate(globals()[f"{target}_seeds"]()):
        Path(sys.argv[1], f"seed-{number}").write_bytes(seed)
    # Valid files cover the same lines, and libFuzzer would keep only the smallest.
    atheris.Setup([*sys.argv, "-keep_seed=1", "-len_control=0", "-timeout=30"], globals()[target])
    atheris.Fuzz()
