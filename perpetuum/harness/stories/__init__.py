"""Stories: their files, their dependencies and the claim on one."""
