import base64
import marshal
import types


def lambda_config(source, defaults=None, closure=None, **config):
    """The config that Keras would save for the function in `source`, which is compiled and never run."""
    (code,) = [item for item in compile(source, "model.py", "exec").co_consts if isinstance(item, types.CodeType)]
    return {
        "name": "custom",
        "function": [base64.encodebytes(marshal.dumps(code)).decode(), defaults, closure],
        "function_type": "lambda",
        **config,
    }
