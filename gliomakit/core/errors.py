"""The two ways in which work stops on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """The input cannot be used. The message names the file, the row and the fix."""


class Cancelled(Exception):
    """The user asked the work to stop."""


@contextmanager
def naming(subject: object) -> Iterator[None]:
    """Put a file's or an image's name before the complaints of code that sees only arrays."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject} {error}") from None
