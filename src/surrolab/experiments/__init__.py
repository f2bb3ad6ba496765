"""Tables of past experiments."""
