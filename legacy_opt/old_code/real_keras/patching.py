"""Changes the real Keras in memory. Its files stay as they were published."""

import sys


def replace_everywhere(old: object, new: object) -> None:
    """Keras's modules import each other's functions by name, so each has its own reference."""
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "keras":
            vars(module).update({key: new for key, value in vars(module).items() if value is old})
