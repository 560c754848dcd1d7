"""Converting ResNet-50 with Adam state, against what tf_keras needs for the same file."""

import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import COMMAND, heading, interleaved_runs, old_stack, row, run

WRITE = """
import sys, keras, numpy as np
model = keras.applications.ResNet50(weights=None)
model.compile(keras.optimizers.Adam(1e-5), "categorical_crossentropy")
model.train_on_batch(np.random.RandomState(0).rand(2, 224, 224, 3), np.eye(2, 1000))
model.save(sys.argv[1])
"""
LOAD = "import sys, numpy as np, tf_keras\nmodel = tf_keras.models.load_model(sys.argv[1])\n"
SAVE = LOAD + "model.save(sys.argv[2])"
TRAIN = (
    LOAD
    + """x = np.random.rand(2, 224, 224, 3)
model.predict_on_batch(x)
for _ in range(3):
    model.train_on_batch(x, np.eye(2, 1000))"""
)


def main(folder: Path) -> None:
    source, installed = folder / "resnet.h5", old_stack("k224")
    run(installed.python, "-c", WRITE, source, variables=installed.environment())
    costs = interleaved_runs(
        {
            "unchecked": (*COMMAND, "convert", source, "--force", "--no-verify"),
            "save": (sys.executable, "-c", SAVE, source, folder / "again.h5"),
            "verified": (*COMMAND, "convert", source, "--force"),
            "train": (sys.executable, "-c", TRAIN, source),
            "inspect": (*COMMAND, "inspect", source),
        }
    )
    heading(f"ResNet-50 with Adam state ({source.stat().st_size / 1e6:.0f} MB), whole processes")
    row("convert --no-verify, against load and save", costs["unchecked"].seconds, costs["save"].seconds, "s", 1)
    row("  peak memory", costs["unchecked"].megabytes, costs["save"].megabytes, "MB", 1)
    row("convert, against load, predict and three steps", costs["verified"].seconds, costs["train"].seconds, "s", 2)
    row("  peak memory of the larger of its two processes", costs["verified"].megabytes, costs["train"].megabytes, "MB")
    row("inspect, against one second", costs["inspect"].seconds, 1, "s", 1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
