"""The pinned dictionary of the user's constraints."""
