"""How a model was compiled: its losses, its optimizer and the state of that optimizer."""
