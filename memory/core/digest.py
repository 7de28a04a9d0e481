"""Short names for cached things."""

import hashlib


def digest(*parts: object) -> str:
    """Equal for equal parts, in every run."""
    return hashlib.blake2b(repr(parts).encode(), digest_size=16).hexdigest()
