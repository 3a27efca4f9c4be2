"""One module for each command. Each has `add_to(commands)` and loads its workflow only to run it."""
