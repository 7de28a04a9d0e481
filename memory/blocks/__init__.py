"""Makes the blocks of a prompt from a view. Strategies combine them."""
