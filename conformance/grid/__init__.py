"""The grid: each layer, loss, metric, optimizer and operation, with each of its arguments."""
