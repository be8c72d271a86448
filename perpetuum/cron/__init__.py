"""Cron lines: reading them, their ticks, and plain words for them."""
