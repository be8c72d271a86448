"""systemd and launchd."""
