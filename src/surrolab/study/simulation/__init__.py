"""Zaefferer et al.'s study: simulated landscapes as test functions."""
