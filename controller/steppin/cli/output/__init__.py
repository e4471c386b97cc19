"""Draws the commands' results as text, JSON and Markdown, one module for each kind of result.

`text` prints them, and keeps what a user wrote from becoming a command or markup.
"""
