"""What a person can do, shared by the command line and the board."""
