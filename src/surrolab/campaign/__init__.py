"""One optimization run, and its entry points."""
