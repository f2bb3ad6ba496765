"""Branch-and-cut solver that maximizes a tree ensemble."""
