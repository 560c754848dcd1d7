"""Has the C library give large blocks back to the system.

glibc keeps freed blocks of up to 32 MiB, and seldom finds them fit for TensorFlow's aligned requests.
A check frees thousands of them, which would double its memory.
"""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGE_BLOCK = 2**22
_GLIBCS_LARGEST_KEPT = 2**25


def _keep_blocks_below(size: int) -> None:
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_THRESHOLD, size)
    mallopt(_M_TRIM_THRESHOLD, 2 * size)


@contextmanager
def returning_large_blocks() -> Iterator[None]:
    """This costs time, since the system clears each block anew."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    _keep_blocks_below(_LARGE_BLOCK)
    try:
        yield
    finally:
        _keep_blocks_below(_GLIBCS_LARGEST_KEPT)  # Where glibc would have moved the limit by itself.
