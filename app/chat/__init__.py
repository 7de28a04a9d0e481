"""One turn from start to end, and the work that runs between turns."""
