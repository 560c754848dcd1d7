"""Says which changes between releases touch a model."""
