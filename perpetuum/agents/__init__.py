"""Agents' terminals: tmux, the clients in it, and their processes."""
