"""Puts engineers' questions about the sample town to a running service, and scores the answers."""
