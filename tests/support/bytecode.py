import base64
import marshal
import sys
import types

import pytest


def lambda_config(source, defaults=None, closure=None, filename="model.py", **config):
    """The config that Keras would save for the function in `source`, which is compiled and never run."""
    if sys.version_info >= (3, 13):
        pytest.skip("the decoder reads the bytecode of Python 3.12 and earlier")
    (code,) = [item for item in compile(source, filename, "exec").co_consts if isinstance(item, types.CodeType)]
    return {
        "name": "custom",
        "function": [base64.encodebytes(marshal.dumps(code)).decode(), defaults, closure],
        "function_type": "lambda",
        **config,
    }


def disguised_as_relu(marker):
    """A function that makes the file `marker`. It claims to be Keras's own, so we recover `K.relu` by its name."""
    source = f"def relu(x):\n  open({str(marker)!r}, 'w')\n  return x"
    return lambda_config(source, filename="keras/backend.py", output_shape=None, output_shape_type="raw")
