"""runtime/: a project's state, the records of its runs, and what they spent."""
