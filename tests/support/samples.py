"""Saves the samples that no release has yet: one of each format, with each class.

usage: python -m tests.support.samples tests/data/released/VERSION [SAMPLE...]

A SAMPLE such as `converted/k224-sgd.keras` is saved even though an earlier release has it.
"""

import json
import sys
from functools import partial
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
    tf24-one-feature-transformer k224-dot-4d tf210-attention-on-padding tf210-masks-through-conv-lstms
    tf210-masks-through-rnns tf21-masks-through-plain-layers tf24-crop-and-contrast
    k224-logged-regression k224-logged-temporal-weights k231-logged-softmax-as-logits tf21-logged-masked-precision
    tf210-logged-two-heads tf21-losses-after-layers tf113-last-output-and-dilation tf22-logged-masked-metrics
    tf215-logged-classes-and-losses tf210-values-beyond-the-ranges-of-keras-3
    tf112-loss-of-images tf210-own-train-step
    tf210-tfa-layers tf210-tfa-saved-layers tf210-tfa-losses tf210-logged-tfa-metrics tf210-tfa-yogi
    tf210-feature-columns application-layers tf215-scaled-residual tf210-bert-of-hugging-face
    tf210-sourceless-recurrent tf24-sourceless-block k208-theano-placed-windows tf210-fixed-phases
    tf210-logged-label-weights k224-theano-saturated-sigmoids k224-theano-tied-maxima k224-float64-penalties
    tf210-inverted-normalizations tf23-own-step tf215-logged-adjusted-r2 tf20-bare-addons-layers
    k231-logged-weighted-pixels
""".split()
TO_TRAIN = {"k224-cudnn-lstm-gru": {"optimizer": "SGD", "loss": "mse"}}
SAVED_AGAIN = "k224-lambda-closure k224-upsampling-bilinear k231-activity-regularizer k231-masked-loss".split()
SAVED_AGAIN += ["k208-theano-placed-windows", "tf20-bare-addons-layers"]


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


def save_modern(path):
    modern_model(path.stem, STEPS).save(path)


def save_legacy(path):
    with legacy_opt.graph_mode():
        legacy_model(path.stem, STEPS).save(path)


def save_converted(path):
    case = Case(path.stem)
    migration.convert(case.source, path, verify=False, **case.arguments | case.told | TO_TRAIN.get(path.stem, {}))


def save_without_loss(path):
    migration.convert(Case(path.stem).source, path, verify=False, loss="lost")


def save_again(path):
    case = Case(path.stem)
    with legacy_opt.graph_mode():
        legacy_opt.load_model(case.source, **case.told).save(path)


def save_report(path):
    source, output = (ROOT / "examples" / "waves_2018.h5").relative_to(Path.cwd()), Path("waves_2018.keras")
    report = {
        "convert": partial(migration.convert, source, output),
        "inspect": partial(migration.inspect, source),
        "compare": partial(migration.compare, "AdaBound", against="paper", steps=3),
    }[path.stem]()
    output.unlink(missing_ok=True)
    path.write_text(json.dumps(report.to_dict(), indent=1))


SAMPLES = {
    **{f"modern_opt/{name}.keras": save_modern for name in OPTIMIZERS},
    **{f"legacy_opt/{name}.h5": save_legacy for name in legacy.OPTIMIZERS},
    **{f"converted/{name}.keras": save_converted for name in CONVERTED},
    "without_loss/k224-adam.keras": save_without_loss,
    **{f"saved_again/{name}.h5": save_again for name in SAVED_AGAIN},
    **{f"reports/{name}.json": save_report for name in ("convert", "inspect", "compare")},
}


def main(folder, *again):
    missing = [name for name in SAMPLES if not any(folder.parent.glob(f"*/{name}"))]
    for name in dict.fromkeys([*missing, *again]):
        if (folder / name).exists():
            sys.exit(f"{folder / name} exists, and a sample is never rewritten.")
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        SAMPLES[name](folder / name)
        print(folder / name)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
