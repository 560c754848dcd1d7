"""One reader for each kind of file. They return what it holds, as it is stored."""
