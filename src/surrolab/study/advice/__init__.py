"""Recommend an optimizer for a problem that is known only from a table of past experiments."""
