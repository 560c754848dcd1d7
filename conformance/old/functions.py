"""Evaluates each line of `functions.txt` on an old stack, with a gradient. For Python 3.6 and later.

usage: OLD_PYTHON functions.py FOLDER

FOLDER has `own.py`, whose `run(expression, tensors)` stands for a user's code. It gets `results.json`.
"""

import importlib
import json
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Callable, Dict, List

import numpy as np

if TYPE_CHECKING:
    from tensorflow import Tensor

Run = Callable[[str, Dict[str, "Tensor"]], "Tensor"]
_DIFFERENTIATED = ("x", "v", "im", "p")


def lines() -> Dict[str, str]:
    """Each expression, with the reason why it is known to differ on some stacks, or else an empty text."""
    found = Path(__file__).with_name("functions.txt").read_text().splitlines()
    return {expression: reason for expression, _, reason in (line.partition("  # ") for line in found)}


def arrays_in(expression: str) -> Dict[str, np.ndarray]:
    """`x` has zeros and ties, `p` and `t` are probabilities and targets, `W` and `Q` kernels, and `m` is a mask."""
    random = np.random.RandomState(0)
    shapes = {"x": (3, 4, 5), "v": (3, 5), "im": (2, 6, 6, 2), "W": (5, 4), "Q": (2, 2, 2, 2)}
    arrays = {name: random.randn(*shape).astype("float32") for name, shape in shapes.items()}
    arrays["x"][0, 0], arrays["x"][1, 1:3], arrays["x"][2, 0, :2] = 0, 1, -1
    arrays["p"] = random.dirichlet([4] * 5, 3).astype("float32")
    arrays["t"] = np.eye(5, dtype="float32")[[0, 3, 1]]
    arrays["i"] = np.array([[0, 1, 2, 3], [3, 1, 1, 0], [2, 2, 0, 1]], "int32")
    arrays["m"] = np.array([[1, 1, 0, 0], [0, 1, 0, 1], [1, 1, 1, 1]], bool)
    return {name: array for name, array in arrays.items() if re.search(r"\b{}\b".format(name), expression)}


def _results(run: Run, expression: str, tensors: Dict[str, "Tensor"], backend: ModuleType) -> List["Tensor"]:
    """The value, and the gradient for one of its arguments if it has one."""
    y = run(expression, tensors)
    wanted = [tensors[name] for name in _DIFFERENTIATED if name in tensors][:1]
    if not wanted or "float" not in str(y.dtype):
        return [y]
    gradients = backend.gradients(backend.sum(backend.sin(y)), wanted)
    return [y] + [wanted[0] * 0 + gradient for gradient in gradients if gradient is not None]


def traced(run: Run, expression: str, tf: ModuleType, backend: ModuleType) -> List[np.ndarray]:
    tensors = {name: tf.constant(array) for name, array in arrays_in(expression).items()}
    function = tf.function(lambda given: _results(run, expression, given, backend), autograph=False)
    return [np.asarray(y) for y in function(tensors)]


def _in_a_graph(run: Run, expression: str, backend: ModuleType) -> List[np.ndarray]:
    if backend.backend() == "tensorflow":
        backend.clear_session()
    arrays = arrays_in(expression)
    feeds = {name: backend.placeholder(array.shape, dtype=str(array.dtype)) for name, array in arrays.items()}
    function = backend.function(list(feeds.values()), _results(run, expression, feeds, backend))
    return [np.asarray(y) for y in function(list(arrays.values()))]


def main(folder: str) -> None:
    sys.path[0] = folder
    own, results = importlib.import_module("own"), {}
    is_eager = own.tf is not None and own.tf.__version__.startswith("2.")
    for expression in lines():
        try:
            found = traced(own.run, expression, own.tf, own.K) if is_eager else _in_a_graph(own.run, expression, own.K)
        except Exception:  # This release lacks the function, or takes other arguments.
            continue
        results[expression] = [y.tolist() for y in found]
    Path(folder, "results.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main(sys.argv[1])
