"""Twelve steps of an optimizer from PyPI, as its own stack took them."""

import json

import numpy as np

from tests.support.cases import DATA


class ThirdParty:
    """Twelve recorded steps of an optimizer from PyPI. `make test-slow` installs the packages."""

    def __init__(self, name):
        self.folder = DATA / "old_code" / name
        self.spec, self.data = (
            json.loads((self.folder / "optimizer.json").read_text()),
            np.load(self.folder / "expected.npz"),
        )

    def make(self):
        import legacy_opt  # Not at the top, as a process that only opens a file must do without it.

        module = legacy_opt.import_module(self.spec["module"])
        cls = getattr(module, self.spec["class"])
        for factory in self.spec.get("extend_with", ()):
            cls = getattr(module, factory)(cls)
        inner = {
            key: getattr(legacy_opt, value["class"])(**value["kwargs"])
            for key, value in self.spec["kwargs"].items()
            if key == "optimizer"
        }
        return cls(**self.spec["kwargs"] | inner)

    def network(self, library):
        layers = [library.layers.Dense(4, "tanh", name=name) for name in ("dense", "dense_1")]
        model = library.Sequential([library.Input((4,)), *layers, library.layers.Dense(2, name="head")])
        model.set_weights([self.data[f"start{index}"] for index in range(6)])
        return model

    def assert_finishes(self, model, first=0):
        for step in range(first, 12):
            model.train_on_batch(self.data["x0"][step], self.data["t0"][step])
        for index, weight in enumerate(model.get_weights()):
            np.testing.assert_allclose(weight, self.data[f"w{index}"], rtol=0, atol=2e-5)
