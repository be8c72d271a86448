"""Finding what would fail tonight, without spending a token."""
