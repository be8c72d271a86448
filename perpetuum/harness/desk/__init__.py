"""What passes between the team and the human: inbox.md, questions.md and escalations.md."""
