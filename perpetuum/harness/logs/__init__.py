"""A Story's log: our own copy of what its agents were told, said and did, the same for every client."""
