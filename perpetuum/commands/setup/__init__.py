"""Setting a project up in a conversation."""
