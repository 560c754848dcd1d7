"""What a script of 2018 used around Keras."""
import collections
import glob
import inspect
import json
import time

import h5py
import keras
import numpy as np
import tensorflow as tf
import yaml
from keras import backend as K
from keras.callbacks import CSVLogger, ModelCheckpoint, TensorBoard
from keras.layers import Dense
from keras.models import Sequential
from keras.utils import HDF5Matrix, Sequence, multi_gpu_model
from keras.wrappers.scikit_learn import KerasRegressor

found = {}
x = np.random.RandomState(0).uniform(-1, 1, (8, 3)).astype("float32")
y = x[:, :1] - x[:, 1:2]


def build(optimizer="sgd"):
    model = Sequential([Dense(1, input_dim=3, kernel_initializer="ones")])
    model.compile(optimizer, "mse", metrics=["mae"])
    return model


class Batches(Sequence):
    def __len__(self):
        return 2

    def __getitem__(self, index):
        return x[4 * index:4 * index + 4], y[4 * index:4 * index + 4]


def forever():
    while True:
        yield x, y


callbacks = [TensorBoard("logs", histogram_freq=1), CSVLogger("log.csv"),
             ModelCheckpoint("best.h5", "val_mean_absolute_error", save_best_only=True)]
found["fit"] = build().fit(x, y, epochs=2, verbose=0, validation_data=(x, y), callbacks=callbacks).history
events = [event for path in glob.glob("logs/events*") for event in tf.train.summary_iterator(path)]
found["tags"] = sorted({value.tag for event in events for value in event.summary.value})
with h5py.File("best.h5") as saved:
    found["attribute"] = saved.attrs["backend"].decode("utf8")
    found["dataset"] = saved["model_weights/dense_1/dense_1/kernel:0"].value.ravel().tolist()

workers = dict(epochs=2, verbose=0, workers=2, use_multiprocessing=True, shuffle=False)
found["sequence"] = build().fit_generator(Batches(), **workers).history["loss"]
found["generator"] = build().fit_generator(forever(), 2, **workers).history["loss"]

with h5py.File("data.h5", "w") as data:
    data["x"], data["y"] = x, y
found["matrix"] = build().evaluate(HDF5Matrix("data.h5", "x"), HDF5Matrix("data.h5", "y"), verbose=0)
found["wrapper"] = KerasRegressor(build, verbose=0).fit(x, y).history["loss"]

native = build(keras.optimizers.TFOptimizer(tf.train.AdamOptimizer(0.1)))
found["native"] = [float(native.train_on_batch(x, y)[0]) for _ in range(3)]
plain = tf.Variable(2.0)
found["variable"] = float(K.eval(plain))
try:
    multi_gpu_model(native, gpus=64)
except ValueError as error:
    found["gpus"] = str(error)[:40]

found["names"] = [np.int(2.5), np.asscalar(np.ones(1)), np.array([[1], [1, 2]]).dtype.name, yaml.load("a: 1"),
                  isinstance([], collections.Iterable), inspect.getargspec(build).args, time.clock() > 0]
print(json.dumps(found))
