"""The functions of `keras.backend` and TensorFlow that expressions may call, on `keras.ops`.

Each keeps the signature and the mathematics of its original. The keys of
`OPERATIONS` are stored in `.keras` files, so none may change its meaning.
"""

from modern_opt.compat.operations import keras_backend, python, tensorflow

OPERATIONS = python.OPERATIONS | keras_backend.OPERATIONS | tensorflow.OPERATIONS
