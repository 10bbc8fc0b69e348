"""The one error that is shown to a person as a single line, without a traceback."""


class InputError(ValueError):
    """A file or a parameter cannot be used. The message names it and gives the cause."""
