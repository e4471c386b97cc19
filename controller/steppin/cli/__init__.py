"""The command line. It parses and draws, and holds no workflow.

`commands` has one module for each command, listed in `main`. `options` has what several take, and
`output` draws what they print.
"""
