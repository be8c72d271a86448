"""Jobs that outlive a run: handing one to systemd, launchd or Slurm, and finding out how it stands."""
