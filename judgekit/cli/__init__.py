"""The command line. Each command parses its flags, calls one function and prints the result.

`main` lists the commands. `command` makes one from a dataclass of options, and `display` shows its
result. The other modules hold the commands of one job each.
"""
