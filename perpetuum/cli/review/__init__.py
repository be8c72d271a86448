"""The commands of the morning after: what was done, how, and what to make of it."""
