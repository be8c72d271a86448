"""The files that hold a project's truth. Starts no process."""
