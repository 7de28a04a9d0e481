"""SQL and other code as anchors, which a prompt holds whole or not at all.

sqlglot, z3 and torch are slow to import, so each loads only once a chat has work for it.
"""
