"""The ctxchat program: models, turns, import and export, command line and screen."""
