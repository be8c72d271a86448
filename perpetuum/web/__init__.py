"""The board: every project in a browser."""

from perpetuum.web.opening import open_board, serve_foreground

__all__ = ["open_board", "serve_foreground"]
