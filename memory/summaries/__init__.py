"""Summary nodes, which stand in for old messages."""
