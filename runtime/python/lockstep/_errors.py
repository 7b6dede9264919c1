"""The exceptions, which carry the command's messages."""


class Error(RuntimeError):
    """A failure of the machine, a library or the run, for which the command exits with 1."""

    __module__ = "lockstep"


class BadInput(Error, ValueError):
    """A mistake in the job, the data or the model, for which the command exits with 2."""

    __module__ = "lockstep"


class Stopped(Error):
    """A signal from outside stopped the job after it had saved. The same call resumes it."""

    __module__ = "lockstep"


def type_for(exit_status: int) -> type[Error]:
    return {2: BadInput, 75: Stopped}.get(exit_status, Error)
