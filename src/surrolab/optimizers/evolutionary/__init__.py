"""Evolutionary algorithms, with and without surrogates."""
