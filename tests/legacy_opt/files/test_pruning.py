import shutil

import h5py
import numpy as np

from legacy_opt.files.reader import open_source
from tests.support.cases import Case


def test_stripped_pruning(tmp_path):
    path, masks = shutil.copy(Case("pruned").source, tmp_path), []
    with h5py.File(path, "r+") as file:
        file["model_weights"].visit(lambda name: masks.append(name) if name.endswith("/mask:0") else None)
        for name in masks:
            file["model_weights"][name][...] = 0
    with open_source(path) as source:
        assert "PruneLowMagnitude" not in {layer.class_name for layer in source.model.walk()}
        kernels = [weight.array.read() for weight in source.weights if weight.address.role == "kernel"]
        assert sum(not np.any(kernel) for kernel in kernels) == len(masks) > 0
