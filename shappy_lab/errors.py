"""Errors that name a cause the user can fix. The command line prints them as one line."""

import difflib
from collections.abc import Iterable


class ShappyError(Exception):
    """Bad input or a condition that stops the work."""


class ConfigError(ShappyError, ValueError):
    """A config that cannot be built."""


def unknown_name(what: str, name: object, valid: Iterable[str]) -> str:
    """Word a failed look-up, with the nearest valid name and then all of them."""
    names = list(valid)
    close = difflib.get_close_matches(str(name), names, n=1)
    hint = f" Did you mean '{close[0]}'?" if close else ""
    return f"unknown {what} '{name}'.{hint} Valid names: {', '.join(names) or '(none)'}"
