"""The architecture: a typed tree of layers, in the spelling of late Keras 2."""
