"""Draws the commands' results as text, JSON and Markdown, one module for each kind of result.

Anything that a user wrote goes through `output`, so that it stays text.
"""
