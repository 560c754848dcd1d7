import keras

register = keras.saving.register_keras_serializable("modern_opt.addons")
"""For all but the optimizers. Saved files name a class as `modern_opt.addons>Name`, so those names never change."""
