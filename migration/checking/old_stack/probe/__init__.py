"""Runs on the old stack: Python 3.6 or later, with none of our packages. This folder is copied there."""
