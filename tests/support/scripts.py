"""Scripts in the style of their time. The last line that each prints is JSON, which is recorded on real stacks."""

from tests.support.cases import DATA

FOLDER = DATA / "scripts"
ERAS = {
    "k122": "keras-1.2.2",
    "k208": "keras-2.0.8",
    "k216": "keras-2.1.6",
    "k224": "keras-2.2.4",
    "k231": "keras-2.3.1",
    "tf115": "tf-1.15",
    "tf24": "tf-2.4",
    "tf215": "tf-2.15",
}
_STACKS = {
    "standalone.py": "k122 k208 k216 k224 k231",
    "surroundings.py": "k224",
    "contrib.py": "tf115",
    "with_tf_keras.py": "tf115 tf24 tf215",
}
RECORDED = [(stack, name) for name, stacks in _STACKS.items() for stack in stacks.split()]


def printed_by(stack, name):
    return FOLDER / f"{stack}-{name.removesuffix('.py')}.json"
