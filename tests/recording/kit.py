"""What the cases build their models with, and the list that they join. See `record.py`."""

import collections
import glob
import importlib
import os

import numpy as np

Case = collections.namedtuple("Case", "make stacks")
_CASES = {}
HERE = os.path.dirname(os.path.abspath(__file__))


class _TensorFlow:
    """Imports TensorFlow when it is first used. A stack on Theano has none, and listing the cases needs none."""

    module = "tensorflow"

    def __getattr__(self, name):
        return getattr(importlib.import_module(self.module), name)


tf = _TensorFlow()


def keras_of(stack):
    """A name such as `tf24-graph` also puts TensorFlow into a mode."""
    mode = stack.partition("-")[2] if stack.startswith("tf") and "-tfa" not in stack else ""
    if mode == "eager":
        tf.enable_eager_execution()
    elif mode:
        v1 = tf.compat.v1
        (v1.disable_eager_execution if mode == "graph" else v1.disable_v2_behavior)()
        v1.experimental.output_all_intermediates(True)
    if mode == "compat.v1":
        tf.module += ".compat.v1"
    return importlib.import_module("keras") if stack.startswith("k") else tf.keras


def on(*stacks):
    """Makes a function a case, of which the tests keep a recording from each of `stacks`."""

    def join(make):
        _CASES[make.__name__.replace("_", "-")] = Case(make, stacks)
        return make

    return join


def all_cases():
    for path in sorted(glob.glob(os.path.join(HERE, "*_cases.py"))):
        importlib.import_module(os.path.basename(path)[:-3])
    return _CASES


class Kit:
    def __init__(self, keras, tf, stack, random):
        self.keras, self.tf, self.stack, self.random = keras, tf, stack, random
        self.L, self.K, self.Input = keras.layers, keras.backend, keras.layers.Input

    def floats(self, *shape):
        return self.random.normal(size=shape).astype("float32")

    def tokens(self):
        return np.array([[3, 1, 2, 0, 0], [2, 2, 4, 1, 0], [4, 0, 0, 0, 0], [1, 3, 3, 2, 4]])

    def chain(self, x, *layers, **options):
        inputs = outputs = self.Input(
            x.shape[1:], dtype="string" if x.dtype == object else str(x.dtype).replace("64", "32")
        )
        for layer in layers:
            outputs = layer(outputs)
        return self.finish(self.keras.models.Model(inputs, outputs), x, **options)

    def finish(self, model, x, loss="mse", optimizer=None, t=None, metrics=None, **made):
        if loss is not None:
            model.compile(optimizer or self.keras.optimizers.SGD(0.05, 0.5), loss, metrics=metrics)
            t = self.floats(*np.shape(model.predict_on_batch(x))) if t is None else t
        return dict(model=model, x=x, t=t, **made)
