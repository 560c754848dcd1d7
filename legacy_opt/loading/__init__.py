"""Rebuilds an old file on tf_keras, corrected wherever tf_keras differs from the stack that wrote it."""
