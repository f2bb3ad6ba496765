"""Typed configuration, and the files and code that it refers to."""
