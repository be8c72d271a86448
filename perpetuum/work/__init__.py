"""A Story's work: where its agents do it, how a commit is judged, and how it lands."""
