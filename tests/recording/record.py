"""Records what a real old stack computes for the models in `*_cases.py`.

usage: OLD_PYTHON tests/recording/record.py STACK FOLDER CASE...

`make recordings` runs it, on Python 3.6 and later. Each case becomes FOLDER/STACK-CASE, with the saved
model, `case.json` and `expected.npz`.
"""

import json
import os
import shutil
import sys

import numpy as np
from kit import Kit, all_cases, keras_of, tf

STACK = sys.argv[1]
ON_THEANO = "theano" in STACK
keras = keras_of(STACK)


STEPS = 3


class _Deferred:
    """Stands in for a module, and turns each assignment into the pair of a variable and its new value."""

    def __init__(self, module):
        self._module = module
        self.update = self.assign = lambda x, new: (x, new)
        self.update_add = self.assign_add = lambda x, step: (x, x + step)

    def __getattr__(self, name):
        return getattr(self._module, name)


def without_race(optimizer):
    """Compute every new value before assigning any, which is the rule as written. Theano always does."""
    if ON_THEANO or hasattr(optimizer, "apply_gradients"):
        return
    get_updates, module = optimizer.get_updates, sys.modules[type(optimizer).__module__]

    def ordered(*args, **kwargs):
        originals = {name: value for name, value in vars(module).items() if name in ("K", "state_ops")}
        vars(module).update({name: _Deferred(value) for name, value in originals.items()})
        pairs = get_updates(*args, **kwargs)
        vars(module).update(originals)
        with tf.control_dependencies([new for _, new in pairs]):
            return [keras.backend.update(x, new) for x, new in pairs]

    optimizer.get_updates = ordered


def as_list(value):
    return (
        [value[key] for key in sorted(value)]
        if isinstance(value, dict)
        else list(value)
        if isinstance(value, (list, tuple))
        else [value]
    )


def loss_of(model, method, x, t):
    return float(np.ravel(getattr(model, method)(x, t))[0])


def save(model, container, folder):
    if container in ("checkpoint", "saver"):
        with open(os.path.join(folder, "model.json"), "w") as file:
            file.write(model.to_json())
        prefix = os.path.join(folder, "weights.ckpt")
        if container == "saver":
            tf.train.Saver().save(keras.backend.get_session(), prefix, write_meta_graph=False)
        else:
            model.save_weights(prefix)
        os.remove(os.path.join(folder, "checkpoint"))
    else:
        model.save(os.path.join(folder, container))


def record(case, folder):
    if not ON_THEANO:
        keras.backend.clear_session()
    keras.backend.set_floatx("float32")
    random = np.random.RandomState(0)
    made = case(Kit(keras, tf, STACK, random))
    model, x, t = made["model"], made["x"], made.get("t")
    for layer in model.layers if made.get("randomize", True) else ():
        if type(layer).__name__ == "Normalization":  # It would go on using the statistics that it adapted.
            continue
        values = layer.get_weights()
        layer.set_weights(
            [
                w + random.uniform(0, 0.4, w.shape) * (1 if w.ndim < 2 else random.choice([-1, 1], w.shape))
                for w in values
            ]
        )
    if t is not None:
        without_race(model.optimizer)
        for _ in range(made.get("steps", 2)):
            model.train_on_batch(x, t)
        made.get("before_saving", lambda: None)()
    shutil.rmtree(folder, ignore_errors=True)
    os.makedirs(folder)
    save(model, made.get("container", "model.h5"), folder)

    arrays = {
        "x": as_list(x),
        "y": [np.asarray(y) for y in as_list(model.predict_on_batch(x))],
        "t": [] if t is None else as_list(t),
    }
    arrays = {
        kind + str(i): a.astype(str) if a.dtype == object else a
        for kind, found in arrays.items()
        for i, a in enumerate(found)
    }
    if t is not None:
        arrays["loss"] = loss_of(model, "test_on_batch", x, t)
        arrays["losses"] = [loss_of(model, "train_on_batch", x, t) for _ in range(STEPS)]
    spec = dict(made.get("spec", {}))
    if "statistics" in made:  # A conversion updates them by Keras 3's rule, so they are no final weights.
        spec["statistics"] = [values.tolist() for values in made["statistics"].get_weights()[-2:]]
    if "fit" in made:
        getattr(model, "reset_metrics", lambda: None)()
        history = model.fit(x, t, batch_size=3, shuffle=False, verbose=0, **made["fit"]).history
        spec["history"] = {name: float(values[0]) for name, values in history.items()}
        spec["fit"] = json.loads(json.dumps(made["fit"], default=np.ndarray.tolist))
    if made.get("final_weights"):  # Such cases list a batch for each step.
        arrays = {name: np.stack([a] * STEPS) if name[0] in "xt" else a for name, a in arrays.items()}
        arrays.update({"w" + str(i): w for i, w in enumerate(model.get_weights())})
        spec["weight_names"] = [w.name.split(":")[0] for w in model.weights]
    np.savez_compressed(os.path.join(folder, "expected.npz"), **arrays)
    below = "Theano" if ON_THEANO else "TensorFlow " + tf.__version__
    stack = "Keras {}, {}".format(getattr(keras, "__version__", None) or tf.__version__, below)
    with open(os.path.join(folder, "case.json"), "w") as file:
        json.dump(dict(what=case.__doc__, stack=stack, **spec), file, indent=1)
    if "code" in made:
        shutil.copy(made["code"], os.path.join(folder, "custom_objects.py"))


if __name__ == "__main__":
    for name in sys.argv[3:]:
        record(all_cases()[name].make, os.path.join(sys.argv[2], STACK + "-" + name))
        print("recorded", STACK + "-" + name, flush=True)
