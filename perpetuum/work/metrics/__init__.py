"""Measuring commits, and keeping only the changes that improve a number."""
