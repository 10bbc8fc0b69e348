"""The errors that are shown to a person as a single line, without a traceback."""


class InputError(ValueError):
    """A file or a parameter cannot be used. The message names it and gives the cause."""


class ClusterError(InputError):
    """A cluster cannot go on. That ends the whole command, and is no fault of any one item."""
