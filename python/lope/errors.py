"""What lope raises. An exception from the user's own code is passed on as it is."""


class LopeError(Exception):
    """The base of them all."""


class ConfigError(LopeError, ValueError):
    """Bad usage, config or file contents."""


class StorageError(LopeError, OSError):
    """A file could not be read or written."""


class DeviceError(LopeError, RuntimeError):
    """The device that was asked for is missing, or failed."""


class OutOfMemoryError(LopeError, MemoryError):
    """The host's or the device's memory ran out."""


class DivergedError(LopeError, ArithmeticError):
    """A NaN or an infinity appeared."""


class EnvError(LopeError, RuntimeError):
    """An environment broke its own spaces, or its runner died too often."""


class TrialError(LopeError, RuntimeError):
    """A trial failed. The text has the traceback, if the user's code raised."""
