"""What can be told from the form of a text, with no model and no grammar."""
