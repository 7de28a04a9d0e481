"""Tells a token that looks like a credential from a word, an amount or a name in code."""

import re
from functools import cache
from pathlib import Path
from string import ascii_lowercase

LONGEST_PASSWORD = 64
"""A longer token is a credential only if it is random."""
RANDOM_BITS = 5
"""Letters with more bits of surprise than this are random. A word's have about 4, random ones 7."""

_MEASURE = re.compile(
    r"[$€£¥#~<>]?\d[\d,.]{0,20}-?(?:%|[kmgt]?(?:b|bps|hz|w|wh|m|g|l)|k|ms|s|h|x|px|pt|am|pm|st|nd|rd|th"
    r"|usd|eur|gbp|(?:bit|byte|char|character|digit|min|minute|hour|day|week|month|year|token)s?)"
    r"|[$€£¥]\d[\d,.]{0,20}|\d{1,3}(?:,\d{3}){1,6}|v?\d{1,9}(?:\.\d{1,9}){1,3}|\d\d?:\d\d(?::\d\d)?"
    r"|\d{4}[-/]\d\d[-/]\d\d(?:T[\d:.+Z-]{4,24})?|\d\d?[-/]\d\d?[-/]\d{4}"
    r"|(?:sha|aes|rsa|md|base|utf|oauth|wpa|argon|pbkdf|[hr]s)-?\d{1,4}(?:id)?",
    re.I,
)
_REFERENCE = re.compile(
    r"\$\{.*|\$[A-Z_]+|\$[a-z_]+|\$\d|\{.*\}|<.*>|%\w+%|%s|[*x•.…?]+"
    r"|your[_ -].*|(?:os|process)\.env.*",
    re.S,
)
# Such names end in a number, as "Windows11" does, and nobody would take them for a password.
_NUMBERED_THINGS = """
    windows win office iphone ipad ios android galaxy pixel ubuntu debian centos python java node
    nodejs
    postgres postgresql mysql oracle llama gpt resnet vgg covid iso rfc ieee utf html http latin
    server host worker user table column col row item step line page chapter section figure version
    sheet slide layer model image file room floor level phase day week label button text test
    january february march april may june july august september october november december
"""
_NUMBERED = frozenset(_NUMBERED_THINGS.split())
_SIZES = frozenset(str(2**power) for power in range(3, 14)) | {"2", "86", "384", "25519"}
_COMMON_STEMS = re.compile("spring|summer|autumn|fall|winter|pass|welcome|admin|secret")
"""One of these with a year after it, as in "summer2024", is a common password."""
_YEAR = re.compile(r"(?:19|20)\d\d")
_RUN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[A-Z]")
_UUID_OR_LICENCE = re.compile(r"[A-Za-z\d]{4,8}(?:-[A-Za-z\d]{4,12}){3,7}")


def is_measure(token: str) -> bool:
    """Whether the token is an amount, a date, a time, a version or the name of a cipher."""
    return bool(_MEASURE.fullmatch(token))


def is_reference(token: str) -> bool:
    """Whether the token stands in for a secret, as $DB_PASSWORD, <password> and **** do."""
    return bool(_REFERENCE.fullmatch(token))


def is_random(token: str) -> bool:
    """Whether the token keeps switching case and digits like a key, and is not made of words."""
    for part in re.findall(r"[A-Za-z\d]{8,}", token):
        runs = _RUN.findall(part)
        in_words = sum(len(run) for run in runs if _is_pronounceable(run))
        has_digit = any(run.isdigit() for run in runs)
        if len(runs) >= (4 if has_digit else 8) and in_words < 0.5 * len(part):
            return True
    return False


def is_unpronounceable(letters: str) -> bool:
    """Whether lower-case letters are too unlike the words of 25 languages to be one."""
    triples = [
        run[start : start + 3]
        for run in re.findall("[a-z]+", letters)
        for start in range(len(run) - 2)
    ]
    return sum(_surprises()[triple] for triple in triples) > RANDOM_BITS * len(triples)


def is_numbered(word: str) -> bool:
    """Whether a number after this word is part of a name, as after "Windows" or "room"."""
    return word.lower() in _NUMBERED


def is_credential_like(token: str) -> bool:
    """Whether a token would be taken for a password or a key even if it stood alone."""
    if not token.isascii():  # The rules below know only the shapes of the English alphabet.
        if token.isalpha():
            return False
        token = "".join(c if c.isascii() else "O" if c.isupper() else "o" for c in token)
    if re.fullmatch(r"[A-Z][a-z]{1,3}\d{3,6}[!@#$]", token):
        return True
    if is_measure(token) or is_reference(token):
        return False
    if len(token) < 7:
        return not re.fullmatch(r"[\da-f]{6}", token) and _is_short_mixture(token)
    if re.fullmatch(r"#?(?:0x)?[\da-f]+", token, re.I):  # Short hex is a commit or a colour.
        return len(token) >= 16 and not token.isdigit()
    if is_random(token):
        return len(token) >= 10 or not token.isupper()  # A booking's reference is short capitals.
    if re.fullmatch("[a-z]{12,}|[A-Z]{12,}", token):
        return is_unpronounceable(token.lower())
    if len(token) > LONGEST_PASSWORD:
        return False
    if _UUID_OR_LICENCE.fullmatch(token) and len(re.findall(r"\d[A-Za-z]", token)) >= 3:
        return True
    if _has_password_symbol(token) or _is_short_mixture(token):
        return True
    parts = re.split("[-_.]", token)
    return any(map(_is_word_with_digits, parts)) or _is_words_and_number(parts, token)


def _is_pronounceable(run: str) -> bool:
    return (
        len(run) >= 3
        and bool(re.search("[aeiouy]", run, re.I))
        and not re.search("[^aeiouy]{5}", run, re.I)
    )


def _has_password_symbol(token: str) -> bool:
    """Whether a symbol such as ! or # stands beside a word, which it does not in arithmetic."""
    if not re.search("[a-z]{3}|[a-z]\\d+[a-z]", token):
        return False
    if re.search(r"\d", token):
        is_inside = re.search(r"[A-Za-z\d][!@#$%&][A-Za-z\d!@#$%&]", token)
        return bool(
            is_inside or re.search(r"[A-Za-z]\d[A-Za-z\d]{0,20}[!@#$%&*]$|^[!@#$]\w+\d{3}$", token)
        )
    return bool(re.search(r"[A-Za-z][!@#$][A-Za-z]", token)) and not (
        token.islower() or "." in token
    )


def _is_word_with_digits(part: str) -> bool:
    """Whether the part is like "Ocelot7741" or "Marmot4ever", and not "float32" or "sales2024"."""
    runs = _RUN.findall(part)
    words = [run for run in runs if not run.isdigit()]
    numbers = [run for run in runs if run.isdigit() and run not in _SIZES]
    letters = sum(map(len, words))
    if len(part) < 7 or not numbers or letters < 4 or part.isupper() or is_measure(part):
        return False
    if words[-1].lower() in _NUMBERED or "".join(words).lower() in _NUMBERED:
        return False
    if len(numbers) > 1:
        return True
    if len(numbers[0]) == 1:  # A lone digit counts where it stands for a letter or a word.
        return len(part) >= 8 and bool(re.search(r"[A-Za-z]\d[a-z]{2}|[a-z]4[A-Z]", part))
    if _YEAR.fullmatch(numbers[0]) and part.islower() and part[-1].isdigit():
        return bool(_COMMON_STEMS.match(part))
    return not part[0].isdigit() or (len(numbers[0]) >= 3 and not _YEAR.fullmatch(numbers[0]))


def _is_words_and_number(parts: list[str], token: str) -> bool:
    """Whether the token is like "lilac-Badger-71", and unlike "us-east-1" or "orders_2024"."""
    words = [part for part in parts if part.isalpha() and len(part) >= 3 and not part.isupper()]
    numbers = [part for part in parts if part.isdigit() and part not in _SIZES]
    if not words or len(numbers) != 1 or any(word.lower() in _NUMBERED for word in words):
        return False
    # A year of birth is a favourite in passwords, and a recent year in the names of things.
    if len(numbers[0]) >= 4 and not re.fullmatch(r"20[1-4]\d", numbers[0]):
        if _YEAR.fullmatch(parts[0]):
            return False
        return not ("_" in token and token.islower()) and not numbers[0].endswith("000")
    if re.fullmatch(r"[A-Z][a-z]{4,}[-_]\d{2,3}", token):
        return True  # The token is like "Kingfisher_58".
    is_made_up = any(word.istitle() for word in words) or re.search(r"-[1-9]\d\d?$", token)
    return len(words) >= 2 and bool(is_made_up) and len(numbers[0]) >= 2 and parts[-1].isdigit()


def _is_short_mixture(token: str) -> bool:
    """Whether the token is like "47B19", "tiger7" or "p4$5x", and not "BA2490" or "1920x1080"."""
    if len(token) < 5 or not re.search(r"\d", token) or not re.search("[A-Za-z]", token):
        return False
    if re.fullmatch(r"\w[\w!@#$%&]+", token) and re.search(r"[!@#$%&]\w", token):
        return True
    if not token.isalnum() or re.fullmatch(r"\d+(?:[xX]\d+)+[a-z]{0,2}|0x\w+|\d+[eh]\d+", token):
        return False
    runs = _RUN.findall(token)
    numbers = [run for run in runs if run.isdigit() and run not in _SIZES]
    if not numbers or is_numbered(runs[0]) or runs[0].lower() in ("utf", "sha", "md"):
        return False
    if len(runs) == 2:  # Variables are numbered from 0, and models are named in capitals.
        is_word = runs[0].islower() and len(runs[0]) >= 4
        return is_word and int(runs[1]) > 4 and not _YEAR.fullmatch(runs[1])
    has_digits_apart = sum(map(str.isdigit, runs)) > 1
    return has_digits_apart and (token[0].isdigit() or not token.isupper())


@cache
def _surprises() -> dict[str, int]:
    """Return, for each three letters, how many bits of surprise the last is after the others."""
    lines = Path(__file__).with_name("tokens_letters.txt").read_text("utf-8").splitlines()
    rows = (line.split() for line in lines if not line.startswith("#"))
    return {
        pair + letter: int(bits)
        for pair, row in rows
        for letter, bits in zip(ascii_lowercase, row, strict=True)
    }
