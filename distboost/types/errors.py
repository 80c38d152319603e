"""The exceptions that users are meant to see."""


class DistboostError(ValueError):
    """Bad input or a failure that the user can mend. The message is one line that names the file and the cause."""


class StoreNotFound(DistboostError):
    """A store that the driver has opened is not there, as on a node that does not share its disk."""
