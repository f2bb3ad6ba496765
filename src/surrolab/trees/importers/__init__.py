"""Converters from each library's models to an `Ensemble` with identical predictions."""
