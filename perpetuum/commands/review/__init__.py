"""The morning review: a Story's change, and approving, reopening, merging or reverting it."""
