"""Text as people write it: YAML, front matter, Markdown, and single values."""
