"""`parallel`: several runs of one project at once, each with a keeper of its own."""
