"""Errors meant for people: each message is one line, with the cause and the remedy."""


class CtxchatError(Exception):
    """An error that the user can put right. Any other exception that escapes is a bug."""


class SettingsError(CtxchatError):
    """A setting is unknown, out of range, or at odds with another."""


class StoreError(CtxchatError):
    """The database cannot be read or written."""


class DoesNotFitError(CtxchatError):
    """What must be in the prompt is larger than the budget, so nothing is sent."""


class CancelledError(Exception):
    """Raised inside work that was asked to stop, to unwind it."""
