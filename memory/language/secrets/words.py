"""Every word that may announce a secret, for text that leaves the machine.

These are the names of `names.py`, and others that mean something else too often for a
prompt to lose what stands near them.
"""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache

from ctxchat.memory.language.secrets.names import Name, secret_names

# A stem counts with any ending and inside a compound, so inflections need no listing.
_PASSWORD_STEMS = (
    r"passw[oö]r|kennw[oö]rt|codewor[dt]|zugangsdaten|wa(?:cht|g)woord|l[öo]senord|lykilor"
    r"|mots? de passe|contrase[ñn]|contrasinal|palavras?[- ]passe|pasahitz|cyfrin|salasan|jelsz"
    r"|lozink|лозин[кц]|slapta[žz]od|fjal[ëe]kalim|парол|кодов\w{1,3} слов|құпия ?сөз|κωδικ"
    r"|συνθηματικ|neno ?(?:la )?siri|nywila|kata ?sandi|პაროლ|գաղտնաբառ|סיסמ|ססמ|پاس ?ورڈ|پسورد"
    r"|كلم[ةه] (?:ال)?(?:مرور|سر)|باسو?ورد|पासवर्ड|कूटशब्द|ਪਾਸਵਰਡ|પાસવર્ડ|கடவுச்ச|பாஸ்வேர்ட"
    r"|పాస్\u200c?వర్డ|ಪಾಸ್\u200c?ವರ್ಡ|പാസ്\u200c?വേഡ|የይለፍ ቃል"
    r"|패스워드|パスコード|パスフレーズ|暗号|พาสเวิร์ด"
)
# These count only as whole words.
_PASSWORD_WORDS = (
    r"parol\w{0,9}|parool\w{0,5}|has(?:ł\w{1,3}|l[oa]|lem|eł)|hesl\w{1,3}|gesl\w{1,2}|senhas?"
    r"|[şsš]ifr\w{1,9}|sandi(?:nya|ku|mu)?|claves?|رمز\w{0,3}|passkeys?|pword|p/w|mnemonic"
    r"|security (?:question|answer)s?|maiden name|(?:magic|secret|code|safe) word"
    r"|(?:12|24|twelve) words|(?-i:pass|Pass|secret|SECRET)(?= ?[:=]|['\"]:)"
    r"|(?:my|our|new|admin|wi-?fi) pass|pass(?= is )"
)
_NUMBER_WORDS = (
    r"\w{0,12}(?<!en)(?<!de)(?<!uni)(?<!post)(?<!zip)(?:codes?|kod(?:e[nt]?|[uaiy]|em)?|koodi\w{0,4})"
    r"(?! ?=)|c[óo]digos?|codic[ei]|codul|k[óo]d\w{0,2}|код\w{0,2}|קוד|كود|कोड|mã|pin\w{0,3}"
    r"|combina(?:tion|ison|ción|ção|zione)|\w{0,9}kombination|combo|keypad|(?:un|pad)?locks?"
    r"|cadenas|candado|cadeado|lucchetto|\w{0,9}schloss"
    # The number on the back of a card is described in many ways, but the card is always named.
    r"|cards?|visa|mastercard|amex|carte|tarjeta|cart[ãa]o|carta|(?:kredit|bank)?kart[eay]"
    r"|kaart|kortet|карт[аыеу]|cryptogramme|pr[üu]f(?:ziffer|nummer)|(?:three|four|[34])[ -]digits?"
)
_NAME = re.compile(
    rf"(?P<password>{_PASSWORD_STEMS}|(?<![^\W_])(?:{_PASSWORD_WORDS})(?![^\W_]))"
    rf"|(?P<number>(?<![^\W_])(?:{_NUMBER_WORDS})(?![^\W_])|信用卡|银行卡|カード|카드|コード|코드|รหัส)",
    re.I,
)
_MAYBE_MISSPELT = re.compile(r"\bp[a-z]{5,10}\b", re.I)
_PUBLIC_CODE = re.compile(
    r"\b(?:zip|post|postal|area|country|error|status|exit|return|response|http|source|product|item"
    r"|tax|colou?r|dial\w{0,4}|lines of)\\?[ _]\Z",
    re.I,
)
_EVERYDAY_KEYS = ("token", "secret", "credential", "credentials")


def secret_words(text: str) -> Iterator[Name]:
    """Yield each word for a secret, in no order. A word may be yielded as several kinds."""
    for name in secret_names(text):
        is_surely_a_key = (
            name.kind == "key" and text[name.start : name.end].lower() not in _EVERYDAY_KEYS
        )
        # A key that somebody chose may be an ordinary word, as a password may.
        yield name._replace(kind="password") if is_surely_a_key else name
    for match in _NAME.finditer(text):
        if match["password"]:
            yield Name(*match.span(), "password")
        elif not _PUBLIC_CODE.search(text, max(match.start() - 14, 0), match.start()):
            yield Name(*match.span(), "number")
    for match in _MAYBE_MISSPELT.finditer(text):
        if _is_misspelt_password(match[0].lower()):
            yield Name(*match.span(), "password")


@lru_cache(maxsize=4096)
def _is_misspelt_password(word: str) -> bool:
    return "w" in word and bool(get_close_matches(word, ["password"], cutoff=0.8))
