"""Finds whatever may be a secret, for text that leaves the machine. In doubt it hides the text."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise

from ctxchat.memory.language.secrets.find import secret_spans, secrets_in_answer, trimmed_spans
from ctxchat.memory.language.secrets.formats import ARGUMENT, LONG_NUMBER, Span
from ctxchat.memory.language.secrets.layouts import laid_out_secrets
from ctxchat.memory.language.secrets.masking import KnownSecrets, hide
from ctxchat.memory.language.secrets.names import is_ordinary
from ctxchat.memory.language.secrets.near_names import (
    answered_secrets,
    awaits_answer,
    values_near_names,
)
from ctxchat.memory.language.secrets.tokens import is_credential_like, is_random, is_unpronounceable
from ctxchat.memory.language.secrets.vendor_tokens import vendor_tokens
from ctxchat.memory.language.text import STOP_WORDS

SEED_WORDS = 12
"""The fewest words in a wallet's recovery phrase."""
MAX_BARE_USES = 4
"""A word that more texts than this use, away from any word for a secret, is a topic of the chat."""

_TOKEN = re.compile(r"[\wÀ-ɏЀ-ӿ!@#$%^&*+./~?-]++(?:={1,2}+(?![\w'\"=]))?", re.A)
_ADDRESS = re.compile(
    r"//.*|[\w.+-]{1,64}@[\w-]{1,64}(?:\.[\w-]{1,64}){1,5}|(?:[~.]{0,2}/|www\.).*"
    r"|.*\.(?:com|org|net|io|html?|pdf|docx?|xlsx?|csv|txt|md|json|py|js|ts|png|jpe?g|zip|log|sql)(?:/.*)?"
)
_ACCOUNT = r"(?:admin(?:istrator)?|root|guest|sa|pi|postgres)"
_STRING = r"""(?:"[^"\n]{1,80}"|'[^'\n]{1,80}')"""
_FORMATS = [
    re.compile(rf"(?<![\w/.-]){_ACCOUNT}(?: / |[:/](?=[^\s/]{{4,40}}(?!\S))){ARGUMENT}"),
    re.compile(
        rf"(?:connect\w{{0,3}}|log_?in|auth\w{{0,8}}|credentials?) ?=? ?\((?:{_STRING}, ?){{1,2}}"
        rf"(?P<secret>{_STRING})",
        re.I,
    ),
    re.compile(r"""[\w-]:(?P<secret>[^\s'"]{1,80})['"]? ?\| ?(?:sudo )?chpasswd"""),
    re.compile(rf"\becho {ARGUMENT} ?\| ?(?:sudo -S|passwd|[^\n|]{{0,80}}--password-stdin)"),
    re.compile(
        rf"\b(?:net user|htpasswd -\w{{0,3}}b\w{{0,3}} \S{{1,80}}) \S{{1,40}} (?!/){ARGUMENT}"
    ),
    re.compile(rf"\b(?:user(?:name)?|login):? \S{{1,40}} (?:/ )?pass {ARGUMENT}", re.I),
    re.compile(rf"\bmachine \S{{1,80}}\s+login \S{{1,80}}\s+password {ARGUMENT}"),  # .netrc
    re.compile(rf"\bConvertTo-SecureString (?:-String )?{ARGUMENT}", re.I),
    # The word after "sign in with" is a credential if it has a digit, unless it names a protocol.
    re.compile(
        r"\b(?:log|sign)\w{0,4} ?[io]n(?:to)?\b[^.!?\n]{0,50}? (?:with|using) "
        r"(?!oauth|auth0|saml|fido)(?P<secret>[a-z]{3,30}\d[^\s,;]{0,30})",
        re.I,
    ),
    re.compile(r"(?:token|secret|key)[:=] ?(?P<secret>[A-Za-z]{20,})", re.I),
    re.compile(r"(?<![\d.])(?P<secret>\d{4}(?:\.\d{4}){3})(?!\d)"),
    re.compile(rf"\b(?:identified by|requirepass) {ARGUMENT}", re.I),
    re.compile(r"\b(?:set-)?cookie: ?[\w.-]{1,60}=(?P<secret>[^\s;]{8,})", re.I),
    re.compile(rf"\b[A-Z\d_]{{1,40}}_(?:KEY|AUTH|SALT|SEED)=(?!\d{{1,5}}\b){ARGUMENT}"),
    re.compile(r"(?<![\w$])(?P<secret>\$(?:[1256][aby]?|apr1|argon2id?)\$[\w$./=,+-]{16,})"),
]
_PLAIN_WORDS = re.compile(rf"(?<!\w)[a-z]{{3,8}}(?:[ \n][a-z]{{3,8}}(?!\w)){{{SEED_WORDS - 1},}}")
_LETTER_GROUPS = re.compile(r"(?<![\w-])(?=([a-z]{4}([ -])[a-z]{4}(?:\2[a-z]{4}){2})(?![\w-]))")
"""App passwords are shown as four groups of four letters. Matches may overlap."""
_COMMONEST_WORDS = frozenset(
    {"the", "and", "for", "with", "are", "was", "not", "from", "und", "der", "die", "les", "des"}
    | {"que", "para", "con", "che", "een", "yang", "dan", "untuk"}
)


def suspect_spans(text: str) -> list[Span]:
    """Return where the text has, or may have, a secret. Spans may overlap."""
    return sorted({*_evident_spans(text), *trimmed_spans(text, list(values_near_names(text)))})


def redactor(dialogues: Iterable[Sequence[str]]) -> KnownSecrets:
    """Collect the secrets of all that will be shown together, so that each is hidden everywhere.

    A dialogue is a sequence of texts, one of which may ask for a secret that the next gives.
    """
    texts: set[str] = set()
    answers: list[str] = []
    remarks: list[str] = []
    for dialogue in dialogues:
        texts.update(dialogue)
        for request, answer in pairwise(dialogue):
            answers += secrets_in_answer(request, answer)
            if awaits_answer(request):
                answers += answered_secrets(request, answer)
            else:
                remarks += answered_secrets(request, answer)
    evident = (text[start:end] for text in texts for start, end in _evident_spans(text))
    return KnownSecrets(suspect_spans, (), [*answers, *evident, *_guessed_secrets(texts, remarks)])


def _evident_spans(text: str) -> list[Span]:
    """Return where the text has something in the shape or the place of a secret."""
    matches = (match for form in _FORMATS for match in form.finditer(text))
    formatted = (m.span("secret") for m in matches if not is_ordinary(m["secret"].strip("\"'")))
    numbers = (match.span() for match in LONG_NUMBER.finditer(text) if match[0].isdigit())
    spans = [*formatted, *numbers, *vendor_tokens(text)]
    spans += (*laid_out_secrets(text), *_credential_like(text), *_seed_phrases(text))
    spans += (m.span(1) for m in _LETTER_GROUPS.finditer(text) if is_unpronounceable(m[1]))
    return sorted({*secret_spans(text), *trimmed_spans(text, spans)})


def _guessed_secrets(texts: Collection[str], remarks: Iterable[str]) -> set[str]:
    """Return what stands near a word for a secret, less the words that the chat is about.

    A topic is still hidden near such a word, but to hide it everywhere would blank the page.
    """
    guesses = set(remarks)
    uses: Counter[str] = Counter()
    for text in texts:
        spans = trimmed_spans(text, list(values_near_names(text)))
        guesses.update(text[start:end] for start, end in spans)
        uses.update(set(re.findall(r"[^\W\d]+", hide(text, spans).lower())))
    return {guess for guess in guesses if uses[guess.lower()] <= MAX_BARE_USES}


def _credential_like(text: str) -> Iterator[Span]:
    for match in _TOKEN.finditer(text):
        token = match[0].rstrip(".?*~").lstrip("*#")
        start = match.start() + match[0].index(token)
        is_address = bool(_ADDRESS.fullmatch(token))
        is_called = text.startswith(("(", "["), match.end())
        if len(token) >= 24 and not is_address and "." not in token and is_random(token):
            yield start, start + len(token)  # Base64 has slashes of its own.
            continue
        # Of a path or a URL, only a long random part is hidden, as in a link that grants access.
        for part in re.finditer(r"[^/?&@]+" if is_address else r"[^/+]+", token):
            is_long_key = len(part[0]) >= 20 and is_random(part[0])
            if is_long_key or (not is_address and not is_called and is_credential_like(part[0])):
                yield start + part.start(), start + part.end()


def _seed_phrases(text: str) -> Iterator[Span]:
    """Yield each run of a dozen or more short words with no grammar, as in a recovery phrase."""
    for run in _PLAIN_WORDS.finditer(text):
        phrase: list[re.Match[str]] = []
        for word in (*re.finditer("[a-z]+", run[0]), None):
            if word and word[0] not in _COMMONEST_WORDS:
                phrase.append(word)
                continue
            content_words = {match[0] for match in phrase} - STOP_WORDS
            if len(phrase) >= SEED_WORDS and len(content_words) >= 0.75 * len(phrase):
                yield run.start() + phrase[0].start(), run.start() + phrase[-1].end()
            phrase = []
