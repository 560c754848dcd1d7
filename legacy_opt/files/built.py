"""A model that the user's code has built, described as a file would have, and the releases that its weights suggest."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from legacy_opt.errors import MigrationError
from legacy_opt.files import changes, marks, releases
from legacy_opt.files.changes import Change
from legacy_opt.files.config.inputs import InputSpec
from legacy_opt.files.config.layer_shapes import Settings
from legacy_opt.files.config.unwrapping import plain_config
from legacy_opt.files.containers.checkpoint import Checkpoint
from legacy_opt.files.containers.contents import Contents
from legacy_opt.files.containers.detect import read_contents
from legacy_opt.files.containers.flat_weights import FlatWeights
from legacy_opt.files.findings import Findings
from legacy_opt.files.origin import Origin
from legacy_opt.files.training.objectives import Objective
from legacy_opt.files.training.settings import compile_settings
from legacy_opt.paths import PathLike

_LAST_WITH_OPTIMIZER_V2 = Origin("2.10.0", (2, 10))
_FIRST_WITHOUT = Origin("2.15.0", (2, 15))


@dataclass(frozen=True)
class Whole:
    """A model without a graph of layers, which therefore stands in the architecture as one layer.

    Attributes:
        attributes: The names under which a checkpoint of it has its weights.
        parts: For each of its layers, as H5 lists them, the places of the weights in the list of all.
        own: The places of those that it holds itself.
        of_metrics: The shapes of the variables of its metrics, by place. H5 left them out.
        optimizers: The configs of those that it has beside the one of `compile`, by attribute.
    """

    name: str
    attributes: frozenset[str]
    parts: dict[str, list[int]]
    own: list[int]
    of_metrics: dict[int, tuple[int, ...]]
    optimizers: dict[str, Settings]


@dataclass
class Built:
    """Attributes:
    origins: The releases that could have written the weights. The code ran as the first.
    model: Its config, in the words of tf_keras.
    training: The arguments of `compile`, if the code called that.
    words: Those that lookup layers have adapted, by the name of the layer.
    saved_as: How Keras would have saved each of the user's losses and metrics, by its name in `training`.
    """

    origins: list[Origin]
    model: Settings
    training: Settings | None = None
    whole: Whole | None = None
    files: list[Path] = field(default_factory=list)
    findings: Findings = field(default_factory=Findings)
    words: dict[str, list[str | int]] = field(default_factory=dict)
    saved_as: dict[str, Objective] = field(default_factory=dict)


def read_evidence(path: PathLike, saved_by: str | None, guess: Origin) -> tuple[list[Origin], list[InputSpec]]:
    """The releases that could have written the weights, the likeliest first, and the inputs that the file names.

    `guess` is the release that the code looks like. It counts where the file has no version.
    """
    with ExitStack() as stack:
        found = read_contents(path, stack)
        if found.weights is None:
            raise MigrationError(f"{path} holds no weights.", "With --build, the source is the file of weights.")
        flat = found.weights if isinstance(found.weights, FlatWeights) else None
        is_keras1 = flat is not None and flat.is_of_keras1()
        backend = found.backend or (flat.likely_backend() if flat else None)
        shown = list(_shown_by(found))
        loop = marks.read_loop(found, compile_settings(plain_config(found.training)))
        of_file = releases.Marks(found.keras_version, backend, found.tensorflow, is_keras1, shown, loop)
        origins = releases.candidates(of_file, saved_by)
        if not (found.keras_version or found.tensorflow or saved_by or is_keras1):
            likely = next((origin for origin in _likely(found, guess) if _fits(origin, shown)), origins[0])
            origins = list(dict.fromkeys([likely, *origins]))
            if isinstance(found.weights, Checkpoint):  # Standalone Keras wrote no graph of objects.
                origins = [origin for origin in origins if not origin.standalone]
        return origins, found.inputs


def _fits(origin: Origin, shown: Sequence[tuple[Change, bool]]) -> bool:
    return all(origin.has(change) == is_shown for change, is_shown in shown)


def _optimizer_links(found: Contents) -> set[str]:
    if not isinstance(found.weights, Checkpoint):
        return set()
    graph = found.weights.graph
    return {name for node in graph.optimizers for part in graph.chain(node) for name in graph.children(part)}


def _shown_by(found: Contents) -> list[tuple[Change, bool]]:
    links = _optimizer_links(found)
    shown = [(changes.KERAS_211_OPTIMIZERS, True)] if "_iterations" in links else []
    shown += [(changes.OPTIMIZER_V2, True)] if "iter" in links else []
    if isinstance(found.weights, FlatWeights) and any("recurrent_kernel" in name for name in found.weights.names()):
        shown += marks.of_cell_names(found.weights) if re.search("lstm|gru", " ".join(found.weights.names())) else []
    return shown + marks.of_slot_names(found.weights if isinstance(found.weights, FlatWeights) else None)


def _likely(found: Contents, guess: Origin) -> list[Origin]:
    """From 2.11, `Adam()` is no OptimizerV2, so code whose checkpoint has one is run as an earlier release."""
    has_v2 = "iter" in _optimizer_links(found)
    is_possible = not (guess.standalone and isinstance(found.weights, Checkpoint))
    is_possible = is_possible and not (has_v2 and guess.has(changes.KERAS_211_OPTIMIZERS))
    return [*([guess] if is_possible else []), _LAST_WITH_OPTIMIZER_V2, _FIRST_WITHOUT]


def with_other_releases(error: MigrationError, origins: Sequence[Origin]) -> MigrationError:
    """Code that fails, or does not fit its weights, may only have run with the defaults of the wrong release."""
    if len(origins) < 2:
        return error
    ran_as = releases.describe(origins[:1])
    doubt = f"The code ran as {ran_as}, but the weights could be from a release with other defaults."
    return MigrationError(error.cause, f"{error.remedy}\n{doubt} {releases.say_which(origins[0], origins[-1])}")
