"""Reading plan.md, in the many forms that people and agents give it."""
