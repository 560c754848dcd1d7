"""Room on Python's stack. Keras 2 and Keras 3 both recurse once for each layer of a model's longest chain."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def room_for(layers: int) -> Iterator[None]:
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(before + layers)
    try:
        yield
    finally:
        sys.setrecursionlimit(before)
