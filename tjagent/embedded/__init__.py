"""The embedded Server."""
