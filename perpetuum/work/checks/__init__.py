"""Running checks, and the merges that depend on them."""
