"""Figures, tables and the paper. Everything here reads results and recomputes nothing."""
