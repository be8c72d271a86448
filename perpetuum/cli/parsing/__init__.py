"""From the words of a command line to the call of one function."""
