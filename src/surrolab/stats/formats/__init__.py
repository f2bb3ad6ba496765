"""Readers of the result files that optimization tools write."""
