"""Reviewing merged work: the verdicts, their findings and summaries, and what workers left unverified."""
