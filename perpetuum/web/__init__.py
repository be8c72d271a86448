"""The board: every project in a browser."""
