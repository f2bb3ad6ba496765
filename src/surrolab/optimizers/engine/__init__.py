"""Bayesian optimization: output models, acquisition functions, their maximizer and the default optimizers."""
