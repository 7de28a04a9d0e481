"""Parses a message or a record into a fragment, by the rules in `grammar`."""
