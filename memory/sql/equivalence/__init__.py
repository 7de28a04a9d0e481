"""Whether two queries give the same result on every database, judged with z3."""
