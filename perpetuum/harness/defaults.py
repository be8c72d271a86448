"""Defaults of team.md that also hold where there is no project, and so need no YAML reader."""

from datetime import timedelta

CHECK_TIMEOUT = timedelta(minutes=30)
