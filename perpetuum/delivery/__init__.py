"""Milestone delivery: a plan, parallel worktrees, checked merges and reviews."""
