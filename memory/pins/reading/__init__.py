"""Reads a message for what the user stated, by the rules in `grammar`."""
