"""What waits for the human, where each project stands, and what would fail tonight."""
