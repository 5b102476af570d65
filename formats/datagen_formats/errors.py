"""The one kind of error that users see. Anything else is a bug and keeps its traceback."""


class DatagenError(Exception):
    """The data or the run is at fault. The message names the cause, the place and the fix."""

    exit_code = 1


class UsageError(DatagenError):
    """The call itself is wrong, whatever the data."""

    exit_code = 2
