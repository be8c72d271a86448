"""Worktrees and checked merges."""
