"""Finds and masks passwords, keys and other secrets."""
