"""The words that name a secret, in the main languages, and the words that cannot be one."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple, cast

from ctxchat.memory.language.text import STOP_WORDS

Kind = Literal["password", "number", "key", "hint"]
"""What may follow a name. A password may be anything, even an ordinary word. A number has
digits, and a key has letters and digits. A hint, such as "login", mostly means something else."""

# These stems are long or distinctive enough to count inside a word, as in PGPASSWORD or 管理密码.
_PASSWORD_STEMS = (
    r"pass[ _-]?(?:word|phrase|code)s?|passwd|passwort|kennwort|wachtwoord|mot de passe"
    r"|contrase[ñn]a|palavra[- ]passe|parola d['’]ordine|l[öo]senord|passord|adgangskode|kodeord"
    r"|salasana\w{0,3}|jelsz[óoa]\w{0,3}|kata (?:sandi|laluan)|m[ậa]t kh[ẩa]u|парол[ьяеюиа]м?"
    r"|κωδικός(?: πρόσβασης)?|密[码碼](?![学學])|口令|パスワード|合言葉|비밀번호"
    r"|비번|암호(?!화)|รหัสผ่าน|كلمة (?:ال)?(?:مرور|سر)|رمز عبور|گذرواژه|סיסמ[הא]|पासवर्ड|পাসওয়ার্ড"
)
_PASSWORD_WORDS = (
    r"pwd?|pswd|mdp|senha|has[łl]o|heslo|[şs]ifre(?:m|si|miz)?|parola|(?<=[a-z]_)pass"
    r"|(?:seed|recovery|secret|backup|mnemonic) (?:phrase|words)|community[ _]string"
)
_LOCK = r"door|gate|safe|alarm|padlock|lock|(?:lock|key) ?box(?:es)?|keypad|locker|garage"
_NUMBER_WORDS = (
    r"pin(?:[ _-]?(?:code|number))?|puk|cv[vc]2?|otp|2fa(?: code)?|ssn|iban|geheimzahl"
    rf"|(?:{_LOCK}|security|verification|access|entry|backup|recovery|admin|master|unlock"
    r"|activation|override|one-time|secret)[ _](?:codes?|combination)"
    rf"|(?:code|combination)(?= (?:for|to|on) (?:the|my|our|his|her) (?:\w+ )?(?:{_LOCK})\b)"
    r"|(?:card|account|routing|insurance|licen[cs]e|tax)[ _](?:number|no\b\.?)"
    r"|(?:national|tax)[ _]id|code secret|пин(?:-код)?"
)
_NUMBER_STEMS = r"(?:验证|驗證|门禁|提取|支付|安全)[码碼]|卡号|银行账号|暗証番号|인증번호"
_KEY_WORDS = (
    r"(?:api|access|secret|private|licen[cs]e|ssh|auth|signing|encryption|product|admin|master"
    r"|account|app|wi-?fi|wpa|gpg|webhook|pre-?shared)[ _-]?key|psk|token|secret|credentials?|creds"
)
_KEY_STEMS = r"密钥|秘钥|密鑰|令牌|トークン|토큰|токен"
_HINT_WORDS = r"login|wi-?fi|(?:local|domain) admin|pass|combination|code"

# A word also starts at the capital in "clientSecret".
_STARTS, _ENDS = r"(?:(?<![a-z\[])|(?-i:(?<=[a-z])(?=[A-Z])))", r"(?![a-z])"
_NAME = re.compile(
    rf"(?P<password>{_PASSWORD_STEMS}|{_STARTS}(?:{_PASSWORD_WORDS}){_ENDS})"
    rf"|(?P<number>{_NUMBER_STEMS}|{_STARTS}(?:{_NUMBER_WORDS}){_ENDS})"
    rf"|(?P<key>{_KEY_STEMS}|{_STARTS}(?:{_KEY_WORDS}){_ENDS})"
    rf"|(?P<hint>{_STARTS}(?:{_HINT_WORDS}){_ENDS})",
    re.I,
)
_AT_A_LOCK = re.compile(rf"\b(?:{_LOCK})\b[^.!?\n]{{0,40}}the \Z", re.I)

# People use these words to describe a password, and programs to hold the place of one.
_DESCRIPTIONS = """
    wrong right correct incorrect invalid valid weak strong short long simple complex easy hard
    bad fine safe unsafe secure insecure secret private public empty blank null none nil true false
    missing gone lost broken unknown known hidden shown sent set reset kept held built given taken
    stolen written forgotten chosen unset new old stale different identical unique random common
    default temporary permanent mandatory optional necessary important essential critical case
    sensitive plain plaintext clear slow fast ready due active inactive present absent enough still
    never always often already almost quite rather less least something anything nothing everything
    mine somewhere inside within without like via per across behind beside near next today tomorrow
    yesterday tonight later soon first last useless pointless garbage rubbish awful obvious obsolete
    legacy overkill fake dummy str string text int varchar char bytes bool boolean undefined self
    password passwd pass pwd token key user username email value input field policy manager hash
    strength length change recovery authentication login page form prompt box screen rules file
    working failing expiring changing pending leaking showing
    protection security management storage generator expiry expires works fails requirements
    nicht sehr zu falsch richtig kurz lang sicher abgelaufen vergessen ein eine das der die mein
    pas trop très un une le la les mon incorrecte faux oublié obligatoire expiré
    muy demasiado una el mi incorrecta incorrecto correcta segura obligatoria
    não muito uma errada incorreta non troppo molto sbagliata errata niet te fout onjuist nie jest
    не очень слишком неверный неправильный должен нужен от для
"""
_ORDINARY = STOP_WORDS | frozenset(_DESCRIPTIONS.split())
_INFLECTED = ("ed", "ing", "ally", "ely", "tly", "rly", "able", "ible", "less", "ful", "ous")


class Name(NamedTuple):
    start: int
    end: int
    kind: Kind


def secret_names(text: str) -> Iterator[Name]:
    """Yield each place where the text names a secret, whether or not it then gives one."""
    for match in _NAME.finditer(text):
        kind = cast(Kind, match.lastgroup)
        if kind == "hint" and match[0].lower() in ("code", "combination"):
            if not _AT_A_LOCK.search(text, max(match.start() - 60, 0), match.start()):
                continue
            kind = "number"
        yield Name(*match.span(), kind)


def is_ordinary(word: str) -> bool:
    """Whether the word is common in sentences about passwords, and so unlikely to be one."""
    return re.sub(r"(?:n['’]t|['’](?:s|m|d|re|ve|ll))$", "", word.lower()) in _ORDINARY


def is_description(word: str) -> bool:
    """Whether "the password is <word>" more likely describes a password than gives it."""
    last = word.lower().rpartition("-")[2]
    return is_ordinary(last) or (last.isalpha() and last.endswith(_INFLECTED))
