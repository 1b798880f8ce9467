"""A process that starts no sandbox has a worker run a problem's commands for it."""
