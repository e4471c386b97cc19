"""Judges a release in each of its stages. `progress` chooses which one it is in."""
