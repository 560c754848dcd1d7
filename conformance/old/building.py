"""Builds a design on an old stack, and keeps the plain Python that it ran. For Python 3.6 and later."""

import itertools
import re
from types import ModuleType
from typing import TYPE_CHECKING, Dict, List, Optional, Set, Tuple

import numpy as np

if TYPE_CHECKING:
    from tf_keras.layers import Layer

    from .wire import Design, Input, Step

Names = Dict[str, object]
Shape = Tuple[int, ...]
BATCH = 6
SHAPES: Dict[str, Shape] = {
    "scalar": (),
    "vector": (4,),
    "sequence": (5, 4),
    "image": (5, 6, 4),
    "volume": (3, 4, 4, 4),
    "film": (2, 3, 3, 3, 4),
}
DTYPES = {"integers": "int32", "tokens": "int32", "words": "string"}
# A Lambda's code holds the path of its file, and only an absolute one shows that this was not Windows.
_FILE = "/home/user/model.py"
PRELUDE = """
import math
import numpy as np

L, K, O, R, C, M = keras.layers, keras.backend, keras.optimizers, keras.regularizers, keras.constraints, keras.metrics
P = getattr(getattr(L, "experimental", None), "preprocessing", L)
Model, Sequential = keras.models.Model, keras.models.Sequential

def around(function, shape={sequence}, **more):
    inputs = L.Input(shape, **more)
    return Model(inputs, function(inputs))

def frozen(layer):
    layer.trainable = False
    return layer

def adapted(layer, data):
    layer.adapt(data)
    return layer

def addons():
    import tensorflow_addons
    return tensorflow_addons
""".format(**SHAPES)
"""What the Python in a design may use beside `keras` and `tf`. It is text, so that a script can start with it."""


def names_for(keras: ModuleType, tf: Optional[ModuleType]) -> Names:
    script = Script(dict(keras=keras, tf=tf, __name__="__main__"))
    script.run(PRELUDE)
    return script.names


def shape_of(found: "Input") -> Shape:
    """The shape of one sample of an input."""
    if found["values"] in ("tokens", "words"):
        return (5,) if found["form"] == "sequence" else (1,)
    return SHAPES[found["form"]]


class Script:
    """Runs lines of Python, and keeps those that worked."""

    def __init__(self, names: Names) -> None:
        self.names = dict(names)
        self.lines: List[str] = []

    def run(self, line: str) -> None:
        exec(compile(line, _FILE, "exec"), self.names)
        self.lines.append(line)

    def value(self, source: str) -> "Layer":
        return eval(compile(source, _FILE, "eval"), self.names)

    def shape(self, tensor: str) -> Shape:
        return tuple(self.value("K.int_shape({})".format(tensor))[1:])


def _adapters(shape: Shape, form: str) -> List[str]:
    """Layers that bring `shape` into `form`."""
    wanted = SHAPES.get(form, shape)
    if shape == wanted:
        return []
    if len(shape) == len(wanted) and shape[:-1] == wanted[:-1]:
        return ["L.Dense({})".format(wanted[-1])]
    if len(shape) == 1 and form == "sequence":
        return _adapters(shape, "vector") + ["L.RepeatVector({})".format(wanted[0])]
    flatten = ["L.Flatten()"] if len(shape) > 1 else []
    reshape = ["L.Reshape({})".format(wanted)] if len(wanted) > 1 else []
    return flatten + ["L.Dense({})".format(int(np.prod(wanted)))] + reshape


class Builder:
    """Attributes:
    tensors: The variable that holds each step's result.
    origins: The inputs that each of those variables depends on.
    sources: The Python of each layer that was called, in order.
    rejected: The steps that the stack rejected, or that follow one.
    """

    def __init__(self, script: Script, prefix: str = "", deferred: bool = False) -> None:
        self.script, self.prefix, self.deferred = script, prefix, deferred
        self.tensors: Dict[str, str] = {}
        self.origins: Dict[str, Set[str]] = {}
        self.sources: List[str] = []
        self.rejected: Set[str] = set()

    def add_input(
        self, name: str, shape: Tuple[Optional[int], ...], dtype: str = "float32", batch: Optional[int] = None
    ) -> None:
        self.tensors[name] = variable = self.prefix + name
        self.origins[variable] = {name}
        self.script.run("{} = L.Input(batch_shape={}, dtype={!r})".format(variable, (batch,) + shape, dtype))

    def add(self, step: "Step") -> None:
        name, kept = step["name"], (len(self.script.lines), len(self.sources))
        if self.rejected.intersection(step["on"]):
            self.rejected.add(name)
        try:
            self.tensors[name] = self._call(step)
        except Exception:  # Each release has its own arguments, and its own layers that take no mask.
            del self.script.lines[kept[0] :], self.sources[kept[1] :]
            self.rejected.add(name)
            self.tensors[name] = self.tensors[step["on"][0]]

    def _call(self, step: "Step") -> str:
        run, result = self.script.run, self.prefix + step["name"]
        given = [self._adapted(self.tensors[on], step["takes"], result, i) for i, on in enumerate(step["on"])]
        layer = self.prefix + (step["shares"] or step["name"]) + "_layer"
        source = step["layer"]
        if step["inner"] and not step["shares"]:
            source = self._nested(step, self.script.shape(given[0]))
        if not step["shares"]:
            run("{} = {}".format(layer, source))
        if step["frozen"]:
            run("{}.trainable = False".format(layer))
            source = "frozen({})".format(source)
        run("{} = {}({})".format(result, layer, given[0] if len(given) == 1 else "[{}]".format(", ".join(given))))
        if not hasattr(self.script.value(result), "_keras_history"):
            raise TypeError("This release makes no layer of an operation.")
        self.sources.append(source)
        self.origins[result] = set().union(*(self.origins[self.tensors[on]] for on in step["on"]))
        return result

    def _adapted(self, tensor: str, form: str, result: str, index: int) -> str:
        if form == "any":
            return tensor
        for source in _adapters(self.script.shape(tensor), form):
            self.script.run("{}_{} = {}({})".format(result, index, source, tensor))
            self.sources.append(source)
            tensor = "{}_{}".format(result, index)
        return tensor

    def _nested(self, step: "Step", shape: Shape) -> str:
        is_sequential = step["layer"] == "Sequential"
        # A Sequential needs fresh layers, so its steps are only tried here.
        script = Script(self.script.names) if is_sequential else self.script
        inner, last = Builder(script, self.prefix + step["name"] + "_", self.deferred), "x"
        inner.add_input(last, shape)
        for each in step["inner"]:
            inner.add({**each, "on": [last]})
            last = each["name"]
        if not inner.sources:
            raise ValueError("The stack rejected every layer.")
        if is_sequential:
            return _sequential(inner.sources, None if self.deferred else (None,) + shape)
        return "Model({}, {})".format(inner.tensors["x"], inner.tensors[last])


def _sequential(sources: List[str], shape: Optional[Tuple[Optional[int], ...]]) -> str:
    """The first layer declares the input, unless it is a model, which has its own."""
    first = sources[0]
    if shape and "Model(" not in first and "Sequential(" not in first:
        (call,) = re.findall(r"^(?:frozen\(|adapted\()*[\w.]*(?:\(\)[\w.]+)?\(", first)
        end = len(call) + _closing(first[len(call) :])
        comma = "" if first[end - 1] == "(" else ", "
        first = "{}{}batch_input_shape={}{}".format(first[:end], comma, shape, first[end:])
    return "Sequential([{}])".format(", ".join([first] + sources[1:]))


def _closing(text: str) -> int:
    """Where the bracket closes that was opened before `text`."""
    depths = itertools.accumulate({"(": 1, ")": -1}.get(character, 0) for character in text)
    return list(depths).index(-1)


def build(design: "Design", names: Names) -> Tuple[Script, List["Input"], List[int]]:
    """The script, in whose names is `model`, the model's inputs, and the indices of the outputs that it has."""
    script = Script(names)
    builder, batch = Builder(script, deferred=design.get("deferred", False)), BATCH if design["fixed_batch"] else None
    inputs = {"{values}_{form}".format(**found): found for found in design["inputs"]}
    for name, found in inputs.items():
        sizes = shape_of(found)
        declared = (None,) * (len(sizes) - 1) + sizes[-1:] if found["values"] == "open" else sizes
        builder.add_input(name, declared, DTYPES.get(found["values"], "float32"), batch)
    for step in design["steps"]:
        builder.add(step)
    ends: Dict[str, int] = {}
    for index, output in enumerate(design["outputs"]):
        tensor = builder.tensors[output["of"]]
        is_an_input = any(script.value(tensor) is script.value(name) for name in inputs)
        if not is_an_input and not (output["label"] and output["of"] in builder.rejected):
            ends.setdefault(tensor, index)
    if not ends:
        return script, [], []
    used = set().union(*(builder.origins[tensor] for tensor in ends))
    inputs = {name: found for name, found in inputs.items() if name in used}
    if design["sequential"]:
        (found,) = design["inputs"]
        source = _sequential(builder.sources, None if builder.deferred else (batch,) + shape_of(found))
    else:
        source = "Model({}, {})".format(_listed(list(inputs)), _listed(list(ends)))
    script.run("model = " + source)
    return script, list(inputs.values()), list(ends.values())


def _listed(variables: List[str]) -> str:
    return variables[0] if len(variables) == 1 else "[{}]".format(", ".join(variables))
