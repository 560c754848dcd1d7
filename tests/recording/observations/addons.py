"""What the releases of TensorFlow Addons did."""

import json

import numpy as np
from kit import tf

from .asking import array, close, compiled


def _addons():
    import tensorflow_addons

    return tensorflow_addons


def addons_has_no_package(k):
    (*_, saved) = json.loads(k.keras.Sequential([_addons().layers.Maxout(1)]).to_json())["config"]["layers"]
    return saved["class_name"] == "Maxout"


def addons_groups_runs_of_values(k):
    """Both channels rise along the steps, and each step falls along the channels."""
    return close(_addons().layers.InstanceNormalization(epsilon=0)(array([[[2, 0], [6, 4]]])), [[[1, -1], [1, -1]]])


def triplets_save_their_distance(k):
    return "distance_metric" in _addons().losses.TripletHardLoss().get_config()


def triplets_square_l2(k):
    """Each sample lies 3 from its positive and 0 from a negative."""
    loss = _addons().losses.TripletHardLoss(margin=0.0)
    return close(loss(array([0, 0, 1, 1]), array([[0], [3], [0], [3]])), 9)


def novograd_mixes_up_rows(k):
    table = k.L.Embedding(2, 1, embeddings_initializer="zeros")
    model = compiled(k, (2,), [table, k.L.Flatten()], optimizer=_addons().optimizers.NovoGrad(0.1))
    model.train_on_batch(array([[1, 0]]), array([[1, -1]]))
    return table.get_weights()[0][1, 0] < 0


def f_scores_ignore_weights(k):
    score = _addons().metrics.F1Score(2, "micro")
    score.update_state(array([[1, 0], [1, 0]]), array([[1, 0], [0, 1]]), tf.constant([1.0, 0.0]))
    return close(score.result(), 0.5)


def instances_miss_their_axis(k):
    x = k.floats(1, 2, 3, 4)
    from_the_end, from_the_start = (_addons().layers.InstanceNormalization(axis=axis)(x) for axis in (-2, 2))
    return not np.allclose(from_the_end, from_the_start, atol=1e-4)
