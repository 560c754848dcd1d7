"""The operations of a TensorFlow graph, on `keras.ops` and on the table that expressions use.

Each takes the inputs of its original in their order, and its attributes by name, with TensorFlow's defaults.
The keys of `OPERATIONS` are stored in `.keras` files, so none may change its meaning.
"""

from modern_opt.translated.operations import arithmetic, arrangement, images, indexing, lists

OPERATIONS = arithmetic.OPERATIONS | arrangement.OPERATIONS | images.OPERATIONS | indexing.OPERATIONS | lists.OPERATIONS
