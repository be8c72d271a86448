"""What jobs mean for Stories and runs."""

SLURM_POLL = "slurm"  # the name of its poll
