"""Makes Keras 3 objects from the rules' recipes, and fills them with the stored arrays."""
