"""Bounded load on loopback, faults of every kind, and the promises that must hold through them."""
