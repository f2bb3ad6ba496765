"""Eftimov and Korošec's study of how the quality indicator affects a ranking."""
