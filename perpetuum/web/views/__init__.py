"""The pages, and the writes that they post. A write calls what the command line calls."""
