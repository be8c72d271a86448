"""Reviewing merged work: the verdicts, and the findings that they give."""
