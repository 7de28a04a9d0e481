"""Errors meant for people: each message is one line, with the cause and the remedy."""


class CtxchatError(Exception):
    """Something that the user can put right. Anything else that escapes is a bug."""


class SettingsError(CtxchatError):
    """A setting is unknown, out of range, or at odds with another."""


class StoreError(CtxchatError):
    """The database cannot be read or written."""


class DoesNotFitError(CtxchatError):
    """What must be in the prompt is larger than the budget, so nothing is sent."""


class CancelledError(Exception):
    """Unwinds work that was asked to stop."""
