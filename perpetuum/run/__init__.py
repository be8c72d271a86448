"""One run of a project: the activation, the keeper and its rules."""
