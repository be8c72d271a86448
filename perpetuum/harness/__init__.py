"""The files that hold a project's truth, and the cron schedule. Starts no process."""
