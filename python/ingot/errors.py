"""What ingot raises. Each exception is an `Error`, and also the built-in that matches its cause."""

import errno

__all__ = [
    "BadTypeError",
    "DeviceError",
    "Error",
    "ExistsError",
    "ExportError",
    "FileError",
    "IngotWarning",
    "InvalidError",
    "MissingKeyError",
    "NoMemoryError",
    "NotFoundError",
    "NotPermittedError",
    "OutOfBoundsError",
    "OutOfRangeError",
]


class Error(Exception):
    """The base of ingot's exceptions. `status` is the library's ingot_status, or 0 if Python found the fault."""

    status: int = 0


class InvalidError(Error, ValueError):
    """An argument, a value or a file's content is wrong."""


class OutOfRangeError(InvalidError, OverflowError):
    """A value or a size is too large for its type."""


class BadTypeError(Error, TypeError):
    """An argument is of the wrong kind."""


class OutOfBoundsError(Error, IndexError):
    """An index is outside its tensor, storage or bundle."""


class MissingKeyError(Error, KeyError):
    """A model has no such tensor or metadata key."""


class FileError(Error, OSError):
    """A file cannot be read or written."""


class NotFoundError(FileError, FileNotFoundError):
    """A file, or something that a call names in one, does not exist."""


class ExistsError(FileError, FileExistsError):
    """The output exists, and may not be replaced."""


class NotPermittedError(FileError, PermissionError):
    """The system denies access to a file."""


class NoMemoryError(Error, MemoryError):
    """The host or a device is out of memory."""


class DeviceError(Error, RuntimeError):
    """A device is absent, has failed, or is not where the data has to be."""


class ExportError(Error, BufferError):
    """A tensor cannot be shared in the way that was asked for."""


class IngotWarning(UserWarning):
    """A conversion did something that the caller should know of, such as falling back to another type."""


# The numbers of ingot_status. Those not listed are InvalidError.
_CLASS_OF_STATUS: dict[int, type[Error]] = {
    2: NoMemoryError,
    3: OutOfRangeError,
    4: FileError,
    5: NotFoundError,
    6: ExistsError,
    14: OutOfRangeError,
    18: OutOfBoundsError,
    32: DeviceError,
    33: DeviceError,
    43: NoMemoryError,
    44: DeviceError,
}


def _from_status(status: int, os_error: int, message: str) -> Error:
    is_denied = os_error in (errno.EACCES, errno.EPERM)
    error = (NotPermittedError if is_denied else _CLASS_OF_STATUS.get(status, InvalidError))(message)
    error.status = status
    if isinstance(error, OSError):
        error.errno = os_error or (errno.EEXIST if isinstance(error, ExistsError) else None)
    return error


def _adopt(error: BaseException) -> BaseException:
    """Our counterpart of a built-in exception that a bad argument caused."""
    counterparts = {
        TypeError: BadTypeError,
        OverflowError: OutOfRangeError,
        ValueError: InvalidError,
        MemoryError: NoMemoryError,
    }
    for built_in, ours in counterparts.items():
        if isinstance(error, built_in) and not isinstance(error, Error):
            return ours(str(error))
    return error
