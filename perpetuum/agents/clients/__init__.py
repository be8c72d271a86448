"""The clients that perpetuum drives: what it needs of one, and a module for each."""
