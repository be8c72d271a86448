"""The daily report: its facts, its page and the Reporter agent."""
