"""The screen that compares strategies, and the demo that is built on it."""
