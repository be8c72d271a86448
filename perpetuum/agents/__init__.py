"""tmux, and one module per client."""
