"""OpenCode, which runs the model's loop and nothing else. Its own types stop at this package."""
