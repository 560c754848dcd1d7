"""Trains a design on an old stack, saves it, and records how that stack goes on."""

import json
import os
import re
from typing import TYPE_CHECKING, Dict, List, Tuple, TypeVar, Union

import numpy as np

from .batches import draw, starting_value
from .building import BATCH, Names, Script, build, shape_of
from .race import without_race

if TYPE_CHECKING:
    from tensorflow import Variable

    from .wire import Design, Input

Item = TypeVar("Item")
Arrays = List[np.ndarray]
Numbers = Dict[str, np.ndarray]
State = List[Tuple["Variable", np.ndarray]]

STEPS, PACKED_STEPS = (0, 1, 0, 1), (0, 1)
"""The batch of each step after saving. The cells of a packed model show their gradients in the second already."""
_NUDGE = 3e-7
"""About one rounding of a weight. A second run from weights moved by so much shows what rounding alone does."""


def _listed(value: Union[Item, List[Item]]) -> List[Item]:
    return list(value) if isinstance(value, (list, tuple)) else [value]


def _single(arrays: Arrays) -> Union[np.ndarray, Arrays]:
    return arrays[0] if len(arrays) == 1 else arrays


class Recorder:
    def __init__(self, design: "Design", script: Script, inputs: List["Input"], kept: List[int]) -> None:
        self.design, self.script, self.inputs, self.kept = design, script, inputs, kept
        self.random = np.random.RandomState(design["seed"])
        self.tf, self.K = self.script.value("tf"), self.script.value("K")
        self.model = self.script.value("model")
        self.outputs = [design["outputs"][index] for index in kept]
        self.steps = PACKED_STEPS if len(kept) > 1 and self.outputs[0]["label"] else STEPS
        self.x = [[draw(self.random, each["values"], (BATCH,) + shape_of(each)) for each in inputs] for _ in range(2)]
        self.t: List[Arrays] = []
        self.sample_weights: Arrays = []

    @property
    def weights(self) -> List["Variable"]:
        return [w for w in self.model.weights if "float" in str(getattr(w, "dtype", ""))]

    def start(self) -> None:
        if self.design.get("deferred"):
            self._predict()
        pairs = zip(self.weights, self.K.batch_get_value(self.weights))
        self.K.batch_set_value([(w, starting_value(self.random, str(w.name), value)) for w, value in pairs])
        if self.design["optimizer"] and self.weights and not self.model.trainable_weights:
            raise ValueError("All is frozen. The file is then that of a model which has not begun to train.")
        if self.design["optimizer"]:
            self.compile()
            self.train()

    def train(self) -> None:
        shapes = [y.shape for y in self._predict()]
        self.t = [[draw(self.random, o["targets"], s) for o, s in zip(self.outputs, shapes)] for _ in range(2)]
        if self.design["sample_weights"]:
            self.sample_weights = [self.random.uniform(0.3, 2, BATCH).astype("float32") for _ in shapes]
        for batch in range(2):
            self._step("train_on_batch", batch)

    def compile(self) -> None:
        model, outputs = self.model, self.outputs
        losses = [output["loss"] for output in outputs]
        arguments = [str(self.design["optimizer"]), losses[0] if len(losses) == 1 else "[{}]".format(", ".join(losses))]
        if len(outputs) > 1 and any(output["weight"] != 1 for output in outputs):
            arguments.append("loss_weights={}".format([output["weight"] for output in outputs]))
        for key in ("metrics", "weighted_metrics"):
            lists = ["[{}]".format(", ".join(output[key])) for output in outputs]
            if not any(output[key] for output in outputs):
                continue
            if len(outputs) == 1:
                arguments.append("{}={}".format(key, lists[0]))
            else:
                pairs = ["model.output_names[{}]: {}".format(*pair) for pair in enumerate(lists) if pair[1] != "[]"]
                arguments.append("{}={{{}}}".format(key, ", ".join(pairs)))
        self.script.run("model.compile({})".format(", ".join(arguments)))
        without_race(model.optimizer, self.tf)

    def _predict(self) -> Arrays:
        outputs = _listed(self.model.predict_on_batch(_single(self.x[0])))
        return [np.asarray(self.K.to_dense(y) if hasattr(y, "dense_shape") else y) for y in outputs]

    def _step(self, method: str, batch: int) -> Numbers:
        weights = _single(self.sample_weights) if self.sample_weights else None
        x, t = _single(self.x[batch]), _single(self.t[batch])
        if self.tf and self.tf.__version__.startswith("2.0."):  # Its single steps ran eagerly, unlike its `fit`.
            options = dict(batch_size=BATCH, verbose=0, sample_weight=weights)
            if method == "train_on_batch":
                return {name: v[0] for name, v in self.model.fit(x, t, shuffle=False, **options).history.items()}
            values = self.model.evaluate(x, t, **options)
        else:
            values = getattr(self.model, method)(x, t, sample_weight=weights)
        logs = dict(zip(self.model.metrics_names, _listed(values)))
        has_repeats = len(set(self.model.output_names or ())) < len(self.model.output_names or ())
        return {"loss": logs["loss"]} if has_repeats else logs  # A note says that such outputs have other names now.

    def save(self, folder: str) -> Dict[str, object]:
        """Returns the arguments that `convert` needs beside the source, with paths relative to `folder`."""
        model, container = self.model, self.design["container"]
        if container in ("h5", "keras", "saved_model"):
            source = {"h5": "model.h5", "keras": "model.keras"}.get(container, container)
            model.save(os.path.join(folder, source))
            return {"source": source}
        source = "model.yaml" if container == "yaml" else "model.json"
        weights = "weights.ckpt" if container == "checkpoint" else "weights.h5"
        with open(os.path.join(folder, source), "w") as file:
            file.write(model.to_yaml() if container == "yaml" else model.to_json())
        model.save_weights(os.path.join(folder, weights))
        arguments: Dict[str, object] = {"source": source, "weights": weights}
        if self.design["optimizer"]:
            optimizer = self.script.value("O").serialize(model.optimizer)
            arguments.update(optimizer=json.loads(json.dumps(optimizer, default=float)), loss=model.loss)
        return arguments

    def go_on(self) -> Numbers:
        """Each number that follows the saving, by name."""
        self.model.reset_states()
        numbers = {"prediction/{}".format(index): y for index, y in enumerate(self._predict())}
        calls = [("evaluation", "test_on_batch", 0)] if self.design["evaluates"] else []
        calls += [("step {}".format(index + 1), "train_on_batch", batch) for index, batch in enumerate(self.steps)]
        for title, method, batch in calls if self.t else ():
            numbers.update({title + "/" + name: np.array(v) for name, v in self._step(method, batch).items()})
        if self.t and not self._updates_race():  # No step shows the moving statistics, or the last update.
            numbers.update({"prediction after training/{}".format(index): y for index, y in enumerate(self._predict())})
        return numbers

    def _updates_race(self) -> bool:
        """In a graph, nothing orders two updates of one statistic, or that of an RNN's state and its gradient.

        Theano kept only one of the two, which `legacy_opt` does not repeat.
        """
        if getattr(self.tf, "executing_eagerly", bool)() and hasattr(self.model.optimizer, "apply_gradients"):
            return False
        statistics = [w for w in self.weights if re.search("moving_|running_", str(w.name))]
        return bool(self.model.stateful) or len(self.model.updates) > len(set(map(id, statistics)))

    def state(self) -> State:
        """The weights and all that the optimizer holds, also what it never saves."""
        optimizer = getattr(self.model, "optimizer", None) if self.t else None
        listed = getattr(optimizer, "variables", None) or getattr(optimizer, "weights", [])
        unsaved = [getattr(optimizer, name) for name in ("iterations", "m_schedule") if hasattr(optimizer, name)]
        variables = self.weights + list(listed() if callable(listed) else listed) + unsaved
        return list(zip(variables, [np.array(value) for value in self.K.batch_get_value(variables)]))

    def nudge(self, state: State) -> None:
        self.K.batch_set_value(state)
        self.K.batch_set_value(
            [
                (w, (value * (1 + _NUDGE * self.random.normal(size=value.shape))).astype(value.dtype))
                for w, value in state[: len(self.weights)]
            ]
        )

    def layers_by_output(self) -> List[List[str]]:
        """The names of the layers that each output depends on."""
        config = self.model.get_config()
        if self.design["sequential"]:
            return [[layer.name for layer in self.model.layers]]
        inbound = {layer["name"]: re.findall(r"'([^']+)'", repr(layer["inbound_nodes"])) for layer in config["layers"]}

        def ancestors(name: str) -> List[str]:
            found = [name]
            for each in found:
                found += [parent for parent in set(inbound[each]) if parent in inbound and parent not in found]
            return found

        return [ancestors(name) for name in self.model.output_names]


def record(design: "Design", names: Names, folder: str) -> Dict[str, object]:
    script, inputs, kept = build(design, names)
    if not kept:
        return {"error": "The stack rejected every output.", "kept": []}
    recorder = Recorder(design, script, inputs, kept)
    recorder.start()
    return write_down(recorder, folder)


def write_down(recorder: Recorder, folder: str) -> Dict[str, object]:
    """Saves the model, and the numbers that follow."""
    arguments = recorder.save(folder)
    state = recorder.state()
    numbers = recorder.go_on()
    recorder.nudge(state)
    nudged = recorder.go_on()
    arrays = {"number/" + name: value for name, value in numbers.items()}
    arrays.update({"nudged/" + name: value for name, value in nudged.items()})
    for kind, batches in (("x", recorder.x), ("t", recorder.t), ("w", [recorder.sample_weights])):
        for batch, found in enumerate(batches):
            arrays.update({"{}{}/{}".format(kind, batch, index): array for index, array in enumerate(found)})
    arrays = {name: array.astype(str) if array.dtype == object else array for name, array in arrays.items()}
    np.savez(os.path.join(folder, "numbers.npz"), **arrays)  # type: ignore[arg-type]
    with open(os.path.join(folder, "model.py"), "w", encoding="utf-8") as file:
        file.write("\n".join(recorder.script.lines) + "\n")
    made = {"inputs": recorder.inputs, "kept": recorder.kept, "layers": recorder.layers_by_output()}
    return {"arguments": arguments, "steps": recorder.steps, **made}
