"""team.md: its settings, with a module for each section of them."""
