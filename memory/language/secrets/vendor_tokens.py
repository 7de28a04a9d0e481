"""The shapes of vendors' keys and tokens, as detect-secrets lists them."""

import re
from collections.abc import Iterator
from functools import cache

from ctxchat.memory.language.secrets.formats import Span

# The library's patterns are written for lines of code, and some are quadratic on longer text.
_CANDIDATE = re.compile(r"[!-~]{16,400}")
_REST = re.compile(r"[\w.+/=-]*[\w=]|", re.A)
# An IP address is no secret. `formats.py` finds private keys and URL passwords whole, where these
# detectors match only a part.
_LEFT_OUT = ("IPPublicDetector", "PrivateKeyDetector", "BasicAuthDetector")


def vendor_tokens(text: str) -> Iterator[Span]:
    for candidate in _CANDIDATE.finditer(text):
        for shape in _shapes():
            for match in shape.finditer(text, *candidate.span()):
                rest = _REST.match(text, match.end(), candidate.end())
                yield match.start(), (rest or match).end()


@cache
def _shapes() -> list[re.Pattern[str]]:
    """Return the library's patterns. Its scanner is avoided, as it can send a key to its vendor."""
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    detectors: list[type] = list(get_mapping_from_secret_type_to_class().values())
    return [
        shape
        for detector in detectors
        if detector.__name__ not in _LEFT_OUT
        for shape in getattr(detector, "denylist", ())
    ]
