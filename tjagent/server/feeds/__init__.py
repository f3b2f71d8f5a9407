"""Keeps each project's history up to date, from its files and its connectors."""
