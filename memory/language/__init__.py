"""What can be told from the form of a text alone, with no model."""
