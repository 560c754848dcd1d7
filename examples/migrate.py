"""Convert a checkpoint of 2018, and train on under Keras 3. Try it with KERAS_BACKEND=jax too."""

from pathlib import Path

import keras
import numpy as np

import migration

HERE = Path(__file__).parent
data = np.load(HERE / "waves_2018.npz")

report = migration.convert(HERE / "waves_2018.h5", "migrated.keras", data=HERE / "waves_2018.npz", force=True)
print(report)

model = migration.load_model("migrated.keras")
model.fit(data["x0"], data["t0"], epochs=2, verbose=2, callbacks=[keras.callbacks.ReduceLROnPlateau("loss")])
print("Now at step", int(model.optimizer.iterations))
