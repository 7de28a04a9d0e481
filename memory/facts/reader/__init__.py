"""The learned model that finds statements in a message and compares them."""
