"""TensorFlow graphs, read as data into programs of allowed operations. No graph is ever run."""
