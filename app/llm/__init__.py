"""llama.cpp: finding, fetching and running models."""
