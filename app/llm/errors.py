from ctxchat.memory.core.errors import CtxchatError


class ModelError(CtxchatError):
    """A model cannot be found, fetched, loaded or run."""
