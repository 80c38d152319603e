"""The one exception that users are meant to see."""


class DistboostError(ValueError):
    """Bad input or a failure that the user can mend. The message is one line that names the file and the cause."""
