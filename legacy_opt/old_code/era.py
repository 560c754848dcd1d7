"""Which release a piece of old source was written for."""

import os
import re
from dataclasses import dataclass

from legacy_opt.errors import MigrationError
from legacy_opt.files.origin import Origin


@dataclass(frozen=True)
class Era:
    """Versions to emulate. `import keras` and `tf.keras` were two libraries before TensorFlow 2."""

    keras: Origin
    tf_keras: Origin
    tensorflow: str

    @property
    def is_tf1(self) -> bool:
        return self.tensorflow.startswith("1.")


_TF2 = Origin("2.10.0", (2, 10))
ERAS = {
    "keras-2.2": Era(Origin("2.2.4", None), Origin("2.2.4-tf", (1, 13)), "1.13.2"),
    "keras-2.3": Era(Origin("2.3.1", None), Origin("2.2.4-tf", (1, 13)), "1.15.5"),
    "tf-1.15": Era(Origin("2.3.1", None), Origin("2.2.4-tf", (1, 15)), "1.15.5"),
    "tf-2": Era(_TF2, _TF2, "2.10.1"),
}
_ALIASES = {
    **dict.fromkeys(("get_updates", "tf1", "v1", "tf-1"), "keras-2.3"),
    **dict.fromkeys(("optimizer_v2", "optimizerv2", "tf2", "v2"), "tf-2"),
}

_GET_UPDATES = re.compile(r"\bget_updates\b")
_OPTIMIZER_V2 = re.compile(r"\b(_resource_apply_dense|_set_hyper)\b")
_STANDALONE = re.compile(r"^\s*(import|from)\s+keras\b", re.MULTILINE)
_TF1 = re.compile(
    r"\btf\.(Session|placeholder|ConfigProto|set_random_seed|contrib|get_variable|log|assign|train\.\w+Optimizer)\b|\bget_session\b"
)
_TF2_ONLY = re.compile(r"\btf\.(GradientTape|function|random\.set_seed|config\.)|register_keras_serializable")
_KERAS_23 = re.compile(
    r"\bK\.symbolic\b|\bval_accuracy\b|\bself\.learning_rate\b|\b(SGD|Adam|RMSprop)\(learning_rate|['\"]2\.3"
)


def choose(name: str | None, source: str) -> Era:
    """The era called `name`, or else the one that `source` looks written for."""
    if name is None:
        return ERAS[_guess(source)]
    key = _ALIASES.get(name.lower(), name.lower())
    if key not in ERAS:
        raise MigrationError(f"There is no era {name!r}.", f"Choose one of: {', '.join(ERAS)}.")
    return ERAS[key]


def _guess(source: str) -> str:
    standalone, v2 = _STANDALONE.search(source), _OPTIMIZER_V2.search(source)
    # Many packages ship both kinds, and let this variable choose.
    if v2 and (os.environ.get("TF_KERAS") == "1" or not (standalone and _GET_UPDATES.search(source))):
        return "tf-2"
    if _GET_UPDATES.search(source) or (standalone and not _TF2_ONLY.search(source)):
        return "tf-1.15" if v2 else "keras-2.3" if _KERAS_23.search(source) else "keras-2.2"
    return "tf-1.15" if _TF1.search(source) and not _TF2_ONLY.search(source) else "tf-2"
