"""The journal of a run: its events, and their storage."""
