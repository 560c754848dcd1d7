import numpy as np

from modern_opt.compat import SideOutputs


def test_an_added_metric_counts_each_step_of_batches_of_several_lengths():
    layer = SideOutputs(["steps"])
    for value in (np.ones((1, 1), "float32"), np.zeros((1, 3), "float32")):
        layer([value, value])
    assert float(layer.means[0].result()) == 1 / 4
