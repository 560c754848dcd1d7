"""Does what a message says."""

import re
import shlex

import pytest

import migration


def refusal_of(*args, **kwargs):
    with pytest.raises(migration.MigrationError) as caught:
        migration.convert(*args, verify=False, **kwargs)
    return caught.value


def offered(option, message):
    """Each value that the message offers for an option."""
    found = re.findall(rf"""{option} ('[^']+'|"[^"]+"|[^\s;]+)""", str(message))
    assert found, message
    return [shlex.split(value)[0] for value in found]
