"""Tests as evidence: the old tests on the new code, the new tests on the old code, and protected files."""
