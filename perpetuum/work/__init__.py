"""Where a Story's agents work: taking it up, judging what they made there, and leaving it."""
