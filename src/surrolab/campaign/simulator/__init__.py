"""Evaluating designs with an external command."""
