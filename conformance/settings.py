"""What a run is asked to do."""

from dataclasses import dataclass
from pathlib import Path

from legacy_opt.files.origin import Mode

STACKS = (
    "k122 k208 k216 k224 k224-theano k231 k231-tf21 tf112 tf113 tf114 tf115 tf20 tf21 tf22 tf23 tf24 tf25 tf26 tf27 "
    "tf28 tf29 tf210 tf211 tf212 tf213 tf215 tf216"
).split()
"""In their order. 2.14 has the source of 2.15, and later tf_keras that of 2.16: see docs/contributing.md."""
RANDOM = "random"
RESUMED = "resumed"
"""Random models that the stack loaded from its own file or that of an earlier release, trained on, and saved again."""
_TRAINS_LOOPS = "; tf.compat.v1.experimental.output_all_intermediates(True)"
MODES: dict[str, str] = {
    Mode.GRAPH.value: "tf.compat.v1.disable_eager_execution()" + _TRAINS_LOOPS,
    Mode.WITHOUT_V2.value: "tf.compat.v1.disable_v2_behavior()" + _TRAINS_LOOPS,
    Mode.EAGER.value: "tf.compat.v1.enable_eager_execution()",
    "float64": "K.set_floatx('float64')",
    "channels-first": "K.set_image_data_format('channels_first')",
}
"""What scripts began with, to change all that followed."""
IN_HAND = "in-hand.txt"
"""The file in a stack's folder that names the verdict being worked on."""


@dataclass(frozen=True)
class Settings:
    """The options of the command, whose help explains them."""

    folder: Path
    parts: tuple[str, ...]
    seed: int = 0
    count: int = 35
    again: bool = False
    quick: bool = False
    shrinks: bool = True
    share: int = 0
    shares: int = 1
    match: str = ""
    mode: str | None = None
    builds: bool = False

    def folder_of(self, stack: str) -> Path:
        return self.folder / (f"{stack}-{self.mode}" if self.mode else stack)
