import keras

register = keras.saving.register_keras_serializable("modern_opt.compat")
"""Saved files name a class as `modern_opt.compat>Name`, so those names never change."""
