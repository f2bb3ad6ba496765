"""Reijonen's study of how the size of a tree ensemble affects its accuracy and its solve time."""
