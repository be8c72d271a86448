"""The scripted model, and the demo that runs against it."""
