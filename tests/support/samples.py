"""Saves one sample of each format that a release writes, with each of its classes.

usage: python -m tests.support.samples tests/data/released/VERSION
"""

import json
import sys
from pathlib import Path

import numpy as np

import legacy_opt
import migration
from tests.support import legacy
from tests.support.cases import ROOT, Case
from tests.support.optimizers import OPTIMIZERS, small_model

X = np.linspace(-1, 1, 24, dtype="float32").reshape(8, 3) ** 3
T = X[::-1, :2]
STEPS = 3
# Between them, their conversions name every class of modern_opt.compat and migration.
CONVERTED = """
    k208-keras1-leftover-layers k208-cosine-proximity k224-custom-everything k224-cudnn-lstm-gru
    k224-frozen-batchnorm k224-hinge-on-zeros k224-lambda-closure k224-lstm-hard-sigmoid k224-saturated-crossentropy
    k224-upsampling-bilinear k231-activity-regularizer k231-bidirectional-masked k231-masked-concatenate
    k231-masked-loss k231-masked-softmax k231-timedistributed-model tf210-add-loss-add-metric tf210-custom-v2-optimizer
    tf210-custom-training tf210-filter-response tf210-layer-shared-across-models tf210-locally-connected
    tf210-masked-add-positions tf215-masked-attention tf24-masked-attention tf24-adam-loss-scale
""".split()
TO_TRAIN = {"k224-cudnn-lstm-gru": {"optimizer": "SGD", "loss": "mse"}}
SAVED_AGAIN = "k224-lambda-closure k224-upsampling-bilinear k231-activity-regularizer k231-masked-loss".split()


def train(model, steps):
    return [float(np.ravel(model.train_on_batch(X, T))[0]) for _ in range(steps)]


def modern_model(name, steps):
    model = small_model()
    model.compile(OPTIMIZERS[name](), "mse", run_eagerly=True)
    train(model, steps)
    return model


def legacy_model(name, steps):
    model = legacy.network()
    model.compile(legacy.OPTIMIZERS[name](), "mse")
    train(model, steps)
    return model


def reports():
    source, output = ROOT / "examples" / "waves_2018.h5", Path("waves_2018.keras")
    source = source.relative_to(Path.cwd())
    found = {"convert": migration.convert(source, output), "inspect": migration.inspect(source)}
    output.unlink()
    return found | {"compare": migration.compare("AdaBound", against="paper", steps=3)}


def main(folder):
    for part in ("modern_opt", "legacy_opt", "converted", "saved_again", "reports"):
        (folder / part).mkdir(parents=True)
    for name in OPTIMIZERS:
        modern_model(name, STEPS).save(folder / "modern_opt" / f"{name}.keras")
    for name in legacy.OPTIMIZERS:
        with legacy_opt.graph_mode():
            legacy_model(name, STEPS).save(folder / "legacy_opt" / f"{name}.h5")
    for name in CONVERTED:
        case = Case(name)
        arguments = case.arguments | TO_TRAIN.get(name, {})
        migration.convert(case.source, folder / "converted" / f"{name}.keras", verify=False, **arguments)
    for name in SAVED_AGAIN:
        with legacy_opt.graph_mode():
            legacy_opt.load_model(Case(name).source).save(folder / "saved_again" / f"{name}.h5")
    for name, report in reports().items():
        (folder / "reports" / f"{name}.json").write_text(json.dumps(report.to_dict(), indent=1))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
