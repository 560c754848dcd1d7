"""The checkpoints of `tf.train.Saver` and of Estimators, which know variables by name only."""

import re

from legacy_opt.files.config.tree import Model
from legacy_opt.files.containers.checkpoint import SCALAR_NAMES
from legacy_opt.files.containers.contents import left_behind
from legacy_opt.files.containers.tensor_bundle import Bundle
from legacy_opt.files.findings import Findings
from legacy_opt.files.origin import Origin
from legacy_opt.files.training.optimizers import Generation
from legacy_opt.files.training.state import COUNTER, PRODUCT, OptimizerState, StoredSlot
from legacy_opt.files.weights import by_variable_name
from legacy_opt.files.weights.array import Array
from legacy_opt.files.weights.weight import Weight

_TF_TRAIN_SLOTS = {
    "Adam": "m", "Adam_1": "v", "Momentum": "momentum", "Adagrad": "accumulator", "ProximalAdagrad": "accumulator",
    "Adadelta": "accum", "Adadelta_1": "accum_update", "Ftrl": "accum", "Ftrl_1": "linear", "RMSProp": "rms",
    "RMSProp_1": "momentum",
}  # fmt: skip
"""They are numbered in the order in which the optimizer made them."""
_CENTERED_SLOTS = {"RMSProp_1": "mg", "RMSProp_2": "momentum"}
_V2_SLOTS = "m v vhat momentum rms mg accumulator accum_grad accum_var linear".split()
_GET_UPDATES_KINDS = "Variable moment accumulator delta_accumulator m v vhat".split()
"""In the order of `get_weights()`. Up to Keras 2.2.4, all were called Variable."""
_GET_UPDATES_SLOT = re.compile(rf"(training(?:_\d+)?/\w+)/({'|'.join(_GET_UPDATES_KINDS)})(?:_(\d{{1,9}}))?(?:_\d+)?")
_COUNTERS = ("iterations", "iter")
_DEBIASING = re.compile(r".*/moving_(mean|variance)/(biased|local_step)")
"""What TensorFlow kept beside a moving average. `legacy_opt` makes it anew, as it does for H5."""


class NamedVariables:
    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        arrays = {key: bundle.array(key, f"{key}:0") for key in bundle if not _DEBIASING.fullmatch(key)}
        self._left = {key: array for key, array in arrays.items() if array.dtype != object}
        self._weights: dict[str, Weight] = {}

    def bind(self, model: Model, written_by: Origin) -> list[Weight]:
        weights = by_variable_name.bind(model, list(self._left.values()), in_order=False)
        self._weights = {weight.parts[0].name.removesuffix(":0"): weight for weight in weights}
        self._left = {key: array for key, array in self._left.items() if key not in self._weights}
        return weights

    def optimizer_state(self) -> OptimizerState:
        """That of the one optimizer in the file. Those of several are all left behind."""
        of_keras = [key for key in self._left if key.rpartition("/")[2] in _COUNTERS]
        of_tf_train = {key.rpartition("/")[2] for key in self._left} & _TF_TRAIN_SLOTS.keys()
        if len(of_keras) > 1 or len({name.partition("_")[0] for name in of_tf_train}) > 1:
            return OptimizerState()
        if of_tf_train or any(key.startswith("TFOptimizer") for key in of_keras):
            return self._of_tf_train(of_keras)
        if not of_keras:
            return OptimizerState()
        scope, _, counter = of_keras[0].rpartition("/")
        state = OptimizerState(scalars=self._take_scalars(scope))
        if counter == "iter":
            state.generation, state.slots = Generation.V2, self._take_slots({name: name for name in _V2_SLOTS})
        else:
            state.generation, slots = Generation.GET_UPDATES, self._take_listed()
            state.listed = [state.scalars.pop(COUNTER), *slots] if slots and COUNTER in state.scalars else []
        return state

    def _take_scalars(self, scope: str) -> dict[str, Array]:
        names = {**SCALAR_NAMES, "m_schedule": PRODUCT, "lr": "learning_rate"}
        keys = [key for key, array in self._left.items() if key.rpartition("/")[0] == scope and array.shape == ()]
        return {names.get(name := key.rpartition("/")[2], name): self._left.pop(key) for key in keys}

    def _take_slots(self, names: dict[str, str]) -> list[StoredSlot]:
        """A slot is called after its weight: `training/Adam/dense/kernel/m`, or `dense/kernel/Adam`."""
        slots = []
        for key in list(self._left):
            *scopes, last = key.split("/")
            tails = ("/".join(scopes[start:]) for start in range(len(scopes)))
            if last in names and (weight := next(filter(None, map(self._weights.get, tails)), None)):
                slots.append(StoredSlot(weight, names[last], self._left.pop(key)))
        return slots

    def _take_listed(self) -> list[Array]:
        found = [match for key in self._left if (match := _GET_UPDATES_SLOT.fullmatch(key))]
        if len({match[1] for match in found}) > 1:  # It was compiled several times.
            return []
        found.sort(key=lambda match: (_GET_UPDATES_KINDS.index(match[2]), int(match[3] or 0)))
        return [self._left.pop(match[0]) for match in found]

    def _of_tf_train(self, of_keras: list[str]) -> OptimizerState:
        """`TFOptimizer` counted the steps, or else the global step did."""
        is_centered = any(key.endswith("/RMSProp_2") for key in self._left)
        state = OptimizerState(
            slots=self._take_slots(_TF_TRAIN_SLOTS | (_CENTERED_SLOTS if is_centered else {})),
            generation=Generation.TF_TRAIN,
        )
        for key in list(self._left):
            if (name := key.rpartition("/")[2]) in ("beta1_power", "beta2_power"):
                state.scalars[name] = self._left.pop(key)
        if counter := next((key for key in (*of_keras, "global_step") if key in self._left), None):
            state.scalars[COUNTER] = self._left.pop(counter)
        return state

    def report_leftovers(self, findings: Findings) -> None:
        if (step := self._left.pop("global_step", None)) and step.shape == ():
            findings.note(f"The checkpoint's counter 'global_step', which is {step.read()}, is not carried over.")
        if self._left:
            findings.gap(left_behind([key.partition("/")[0] for key in self._left]))
