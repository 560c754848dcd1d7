"""The machinery that every optimizer of this package shares."""
