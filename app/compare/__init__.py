"""One conversation, replayed through several strategies."""
