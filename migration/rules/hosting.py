"""Which layers need the user's code at run time, and the form in which a `.keras` file keeps them."""

from legacy_opt.files.config import blockers, spellings, tree
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.recognition import recognize
from legacy_opt.files.config.tree import Layer
from legacy_opt.files.findings import Findings
from legacy_opt.files.supplied import Supplied

# Keys of the stored form, beside a layer's class name and config. Released files have them.
_SIZES = "known_sizes"
_NO_SIZES = "ignores_declared_sizes"
_WHOLE_MODEL = "is_the_whole_model"
_SHARED = "shared_object_id"
HOSTED_LAYER, LIFTED_OPTIMIZER, TRANSLATED = "hosted-layer", "lifted-optimizer", "translated"
"""Rules that a translation takes back, and the one that it applies."""


def note_translated(findings: Findings, old_name: str) -> None:
    reason = "old code became Keras 3 operations, which need neither that code nor TensorFlow"
    if old_name not in getattr(findings.rules.get(TRANSLATED), "where", ()):
        findings.applied("translated", reason, old_name)


def stays_hosted(subject: str, why: str) -> str:
    return f"{subject} is not translated, since it {why}. It runs as it is, and needs your code and TensorFlow."


def reduction_of(old_loss: object) -> str:
    reduction = getattr(old_loss, "reduction", None)
    return reduction if reduction in ("sum", "none") else "sum_over_batch_size"


def needs_host(layer: Layer) -> bool:
    """Whether a layer that did not become an expression must run as the old one."""
    if layer.kind == "Lambda":
        return True
    if layer.kind == "TextVectorization":
        return any(blockers.foreign_names(layer))
    # Our TimeDistributed can wrap a hosted layer. Other wrappers need the real thing inside.
    return layer.kind != "TimeDistributed" and any(part.needs_code for part in layer.walk())


def to_stored(layer: Layer) -> Settings:
    stored = _write(layer)
    return {key: stored[key] for key in ("class_name", "config", _WHOLE_MODEL, _SIZES, _NO_SIZES) if key in stored}


def _write(layer: Layer) -> Settings:
    stored = layer.to_config(_write)
    if layer.kind == "CuDNNLSTM":
        stored["config"][spellings.LAID_OUT] = True
    if layer.is_whole_model:
        stored[_WHOLE_MODEL] = True
    if layer.shared_id is not None:
        stored[_SHARED] = layer.shared_id
    if layer.known_sizes:
        stored[_SIZES] = list(layer.known_sizes)
    if layer.ignores_declared_sizes:
        stored[_NO_SIZES] = True
    return stored


def from_stored(stored: Settings, supplied: Supplied) -> Layer:
    root = tree.parse(stored)
    _read_marks(root, stored)
    recognize(root, supplied)
    return root


def _read_marks(layer: Layer, stored: Settings) -> None:
    layer.is_whole_model, layer.shared_id = bool(stored.get(_WHOLE_MODEL)), stored.get(_SHARED)
    layer.known_sizes = tuple(stored[_SIZES]) if _SIZES in stored else None
    layer.ignores_declared_sizes = _NO_SIZES in stored
    if layer.kind == "CuDNNLSTM":
        layer.settings.pop(spellings.LAID_OUT, None)
    config = tree.arguments_of(stored)
    if isinstance(layer, tree.Model):
        below = config["layers"]
    else:
        below = [*(config[key] for key in layer.inner), *(config["cells"] if layer.cells else ())]
    for child, stored_child in zip(layer.children, below, strict=True):
        _read_marks(child, stored_child)
