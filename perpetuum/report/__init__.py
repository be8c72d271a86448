"""The facts of a day."""
