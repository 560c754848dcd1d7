"""Guesses the era that source was written for."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from legacy_opt.files import changes
from legacy_opt.files.containers.text import decode
from legacy_opt.files.origin import parse_version
from legacy_opt.old_code import era
from legacy_opt.old_code.era import Era
from legacy_opt.stacks import table

_GET_UPDATES = re.compile(r"\bget_updates\b")
_OPTIMIZER_V2 = re.compile(r"\b(_resource_apply_dense|_set_hyper)\b")
_STANDALONE = re.compile(r"^\s*(import|from)\s+keras\b", re.MULTILINE)
_TF_KERAS = re.compile(r"\b(tf|tensorflow)\.keras\b|from tensorflow import keras")
_TF1 = re.compile(
    r"\btf\.(Session|placeholder|ConfigProto|set_random_seed|contrib|get_variable|log|assign|train\.\w+Optimizer)\b"
    r"|\bget_session\b|\btensorflow\.contrib\b"
)
_TF2_ONLY = re.compile(r"\btf\.(GradientTape|function|random\.set_seed|config\.)|register_keras_serializable")
_KERAS_23 = re.compile(
    r"\bK\.symbolic\b|\bval_accuracy\b|\bself\.learning_rate\b|\b(SGD|Adam|RMSprop)\(learning_rate|['\"]2\.3"
)
_KERAS_211 = re.compile(
    r"\boptimizers\.(legacy|AdamW|Adafactor|Lion)\b|\bkeras\.optimizers import .*\b(legacy|AdamW|Adafactor|Lion)\b"
    r"|\bdef update_step\b|\buse_ema\b|\bkeras\.saving\b"
)
_KERAS_23_IN_A_SCRIPT = re.compile(
    r"\b(Ada\w+|Nadam|SGD|RMSprop)\([^)]*\blearning_rate\s*=|\[['\"]accuracy['\"]\]\s*[\[,)]\s*(label|-?\d)"
    r"|history\[['\"](val_)?(accuracy|mae|mse)['\"]\]|monitor\s*=\s*['\"](accuracy|val_mae|val_mse)['\"]"
    r"|\b(metrics\.(AUC|Precision|Recall|MeanIoU)|(Binary|Categorical)Crossentropy|MeanSquaredError)\("
)
_LATER_LAYERS = "|".join(name for name, change in changes.ADDED_LAYERS.items() if change.standalone == changes.NEVER)
_ONLY_IN_TF_KERAS = re.compile(
    rf"\bkeras\.layers(\.| import [^\n]*\b)({_LATER_LAYERS})\b|(?<![\w.])layers\.({_LATER_LAYERS})\("
    r"|\w_dataset_from_directory\b|\boptimizers\.schedules\b|\bkeras\.utils(\.| import .*\b)(load_img|pad_sequences)\b"
)
_PIN = re.compile(
    r"^[ \t]*(keras|tf[-_]keras|tensorflow)(?:[-_](?:cpu|gpu|macos))?(?:\[[\w,-]*\])?[ \t]*(?:={1,3}|~=|<=)[ \t]*"
    r"(\d+\.\d+(?:\.\d+)?)",
    re.MULTILINE | re.IGNORECASE,
)


class Guess(NamedTuple):
    era: Era
    evidence: str


def imports_keras(source: str) -> bool:
    """Whether it has `import keras`, and not only `tf.keras`."""
    return bool(_STANDALONE.search(source))


def of_module(source: str) -> Era:
    standalone, v2 = _STANDALONE.search(source), _OPTIMIZER_V2.search(source)
    # Many packages ship both kinds, and let this variable choose.
    if v2 and (os.environ.get("TF_KERAS") == "1" or not (standalone and _GET_UPDATES.search(source))):
        return era.named("tf-2")
    if _KERAS_211.search(source) and not _GET_UPDATES.search(source):
        return era.named("tf-2.15")
    if _GET_UPDATES.search(source) or (standalone and not _TF2_ONLY.search(source)):
        return era.named("tf-1.15" if v2 else "keras-2.3" if _KERAS_23.search(source) else "keras-2.2")
    return era.named("tf-1.15" if _TF1.search(source) and not _TF2_ONLY.search(source) else "tf-2")


def of_script(source: str, folder: Path) -> Guess:
    """`source` has the script and its helpers. A `requirements.txt` in `folder` overrules it."""
    guess = _by_looks(source)
    keras, tensorflow = _pins(folder / "requirements.txt")
    if keras and not _STANDALONE.search(source) and (tensorflow or _TF_KERAS.search(source)):
        keras = keras if parse_version(keras) >= (2, 4) else None  # It was installed, and this script does not use it.
    release = parse_version(tensorflow)[:2] if tensorflow else None
    if not keras and not (release and table.last_patch(release)):
        return Guess(guess, "its source")
    if not keras and guess.is_tf1 and _STANDALONE.search(source) and tensorflow and tensorflow.startswith("1."):
        keras = guess.keras.keras_version
    return Guess(era.of_releases(keras, release), "requirements.txt")


def _by_looks(source: str) -> Era:
    guess = of_module(source)
    if not guess.is_tf1 or _GET_UPDATES.search(source):
        return guess
    # From 2.4 on, `keras` and `tf.keras` were one library, and scripts mixed the two freely.
    is_mixed = _STANDALONE.search(source) and _TF_KERAS.search(source)
    if (is_mixed or _ONLY_IN_TF_KERAS.search(source)) and not _TF1.search(source):
        return era.named("tf-2")
    return era.named("keras-2.3") if _STANDALONE.search(source) and _KERAS_23_IN_A_SCRIPT.search(source) else guess


def _pins(path: Path) -> tuple[str | None, str | None]:
    """The versions of Keras and TensorFlow. Keras 3 is none that a script for `run` can have used."""
    found = (
        {name.lower(): version for name, version in _PIN.findall(decode(path.read_bytes()))} if path.is_file() else {}
    )
    tensorflow = found.pop("tensorflow", None)
    return next((version for version in found.values() if version.startswith(("1.", "2."))), None), tensorflow
