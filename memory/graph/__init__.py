"""A graph of what depends on what in a chat, and its pruning to a budget."""
