"""What the commands say to a person. It all goes to standard error, since standard output carries records."""

import logging

from rich.console import Console

from maskstream.errors import InputError, MaskstreamError
from maskstream_core.types import ModelUnavailableError

EXPECTED_ERRORS = (MaskstreamError, ModelUnavailableError, OSError)

# File names and sentences are text, never markup.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def report(error: Exception, subject: object = None) -> int:
    """Say what went wrong, and return the exit code."""
    message, exit_code = str(error), MaskstreamError.exit_code
    if isinstance(error, MaskstreamError):
        message, exit_code = f"{error} ({error.code})", error.exit_code
    elif isinstance(error, OSError) and error.filename:
        message, exit_code, subject = error.strerror or message, InputError.exit_code, error.filename
    console.print(f"error: {subject}: {message}" if subject else f"error: {message}", style="red")
    return exit_code


def warn(message: str) -> None:
    console.print(f"warning: {message}", style="yellow")


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        cause = f" {record.exc_info[1]!r}" if record.exc_info else ""
        warn(record.getMessage() + cause)


def show_logged_warnings() -> None:
    logging.basicConfig(handlers=[_Warnings(logging.WARNING)])
