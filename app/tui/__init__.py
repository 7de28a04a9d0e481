"""The terminal interface. Worker threads post their results, and only handlers draw."""
