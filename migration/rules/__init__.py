"""Small, pure, named rules from Keras 2 configs to Keras 3 ones. None of them imports Keras."""
