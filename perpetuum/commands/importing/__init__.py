"""`story import`: reading a backlog that is kept elsewhere, and adding it."""
