"""SQLite storage: the message log, and what is derived from it."""
