"""A run: its nursery, pump and waiters; and the table of live runs."""
