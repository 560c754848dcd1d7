"""Resume a checkpoint of 2018 as it is: in a TensorFlow 1 graph, with its own optimizer and state."""

from pathlib import Path

import numpy as np

import legacy_opt

HERE = Path(__file__).parent
data = np.load(HERE / "waves_2018.npz")

with legacy_opt.graph_mode() as session:
    model = legacy_opt.load_model(HERE / "waves_2018.h5")
    model.fit(data["x0"], data["t0"], epochs=2, verbose=2)
    model.save("resumed.h5")
    print("Saved resumed.h5 at step", session.run(model.optimizer.iterations))
