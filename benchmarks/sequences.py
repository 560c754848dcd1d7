"""Checking a two-layer bidirectional GRU on 1,000 time steps, against checking a small model."""

import tempfile
from pathlib import Path

from benchmarks.measuring import COMMAND, heading, interleaved_runs, old_stack, row, run

SMALL = Path(__file__).parents[1] / "examples" / "waves_2018.h5"
WRITE = """
import sys, keras, numpy as np
from keras import layers
x = first = layers.Input((1000, 16))
for is_inner in True, False:
    x = layers.Bidirectional(layers.GRU(128, return_sequences=is_inner))(x)
model = keras.Model(first, layers.Dense(5, activation="softmax")(x))
model.compile("adam", "categorical_crossentropy", metrics=["accuracy"])
model.train_on_batch(np.random.RandomState(0).randn(2, 1000, 16), np.eye(2, 5))
model.save(sys.argv[1])
"""


def main(folder: Path) -> None:
    sources = {"small": SMALL}
    for stack in ("k224", "tf210"):
        installed, sources[stack] = old_stack(stack), folder / f"{stack}.h5"
        run(installed.python, "-c", WRITE, sources[stack], variables=installed.environment())
    out = folder / "new.keras"
    costs = interleaved_runs(
        {name: (*COMMAND, "convert", path, "-o", out, "--force") for name, path in sources.items()}
    )
    small = costs.pop("small")
    heading("A verified BiGRU of 400,000 parameters on 1,000 steps, against the example of the README")
    for stack, cost in costs.items():
        row(f"from {stack}", cost.seconds, small.seconds, "s", 1.6)
        row("  peak memory", cost.megabytes, small.megabytes, "MB", 1.6)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
