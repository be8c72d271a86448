"""Keeps coding agents working on a project, woken by the timers of the operating system."""
