"""A short hash, for the keys of cached values."""

import hashlib


def stable_hash(*parts: object) -> str:
    """Return a hash of the parts which, unlike `hash`, is the same in every run."""
    return hashlib.blake2b(repr(parts).encode(), digest_size=16).hexdigest()
