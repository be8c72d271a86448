"""The keeper: the loop of a live run, and what it carries out."""
