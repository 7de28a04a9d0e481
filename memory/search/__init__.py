"""Finding old messages again: by meaning, by their words, and by when they were written."""
