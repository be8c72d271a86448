"""The rules of a run: pure functions, with no file, process or clock."""
