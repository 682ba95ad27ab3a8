"""Each of tenrun's exceptions is also the built-in one that a caller would expect."""


class Error(Exception):
    """Any failure. The model and its runners still work afterwards."""


class InvalidError(Error, ValueError):
    """A file, an input or a call is wrong."""


class UnsupportedError(Error, NotImplementedError):
    """A valid model uses something that tenrun does not have."""


class FileError(Error, OSError):
    """Reading or writing failed."""


class LimitError(Error, MemoryError):
    """The memory limit or another limit was reached."""


class DeadlineError(Error, TimeoutError):
    """The timeout passed."""


class CancelledError(Error):
    """The call's `CancelToken` was cancelled."""


class DeviceError(Error, RuntimeError):
    """There is no such GPU, or it has failed. A model on it must then be loaded again."""


class InternalError(Error, RuntimeError):
    """A bug in tenrun, which says nothing against the input."""
