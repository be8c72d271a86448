"""The commands that ready and look after a machine: set-up, doctor, units, the board and completion."""
