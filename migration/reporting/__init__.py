"""The results of the commands, as data, as JSON and as text."""
