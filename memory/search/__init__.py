"""Finds old messages by their meaning, by their words, and by when they were written."""
