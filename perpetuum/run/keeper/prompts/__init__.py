"""What the keeper tells its agents: in a start prompt, and as news."""
