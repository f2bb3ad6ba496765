"""Benchmarks of optimizers: specifications, isolated runs, scores and rankings."""
