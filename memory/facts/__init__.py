"""What the user has stated: the learned reader, and the one fold that every strategy reads."""
