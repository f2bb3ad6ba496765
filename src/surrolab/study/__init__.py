"""One package for each section of the paper: its experiments, claims and figures."""
