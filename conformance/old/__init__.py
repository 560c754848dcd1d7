"""The part that runs on an old stack: Python 3.6 or later, with none of our packages."""
