"""Asking and changing a repository: its status, its worktrees and our refs."""
