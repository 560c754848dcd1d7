"""Checkpoints that know variables by name only."""

from kit import on


def _layers(k):
    recurrent = k.L.Bidirectional(k.L.LSTM(3, return_sequences=True))
    return recurrent, k.L.TimeDistributed(k.L.Dense(3, activation="tanh")), k.L.GRU(3), k.L.Dense(2)


def _saved(k, optimizer, told):
    spec = {"optimizer": told, "loss": "mse"}
    return k.chain(k.floats(4, 3, 2), *_layers(k), optimizer=optimizer, container="saver", spec=spec)


@on("k224", "k231", "tf115")
def saver_adam(k):
    """JSON, and a checkpoint of tf.train.Saver with the state of Keras's Adam. Only the checkpoint has its rate."""
    return _saved(k, k.keras.optimizers.Adam(0.02, 0.8), {"class": "Adam", "kwargs": {}})


@on("k231")
def saver_adadelta(k):
    """The same with Adadelta, whose slots have other names."""
    return _saved(k, k.keras.optimizers.Adadelta(), {"class": "Adadelta", "kwargs": {}})


@on("tf113")
def saver_tf_train(k):
    """The same with tf.train's Adam."""
    told = {"class": "AdamOptimizer", "kwargs": {"learning_rate": 0.02}}
    return _saved(k, k.tf.train.AdamOptimizer(0.02), told)
