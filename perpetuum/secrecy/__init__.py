"""The values in `env`, `secrets` and the files that `copy` brings, and keeping them out of any text."""
