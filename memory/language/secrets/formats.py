"""Secrets that a format gives away: URLs, headers, commands, key blocks, tables and numbers.

To keep each scan linear, a repetition that can fail is bounded or is tried only once for each run.
"""

import re
from collections.abc import Iterator

from ctxchat.memory.language.secrets.names import secret_names

Span = tuple[int, int]

ARGUMENT = r"""(?P<secret>"[^"\n]{1,200}"|'[^'\n]{1,200}'|[^\s'"`<-][^\s'"`]{0,200})"""
"""A pattern for one argument of a command, quoted or not, which it captures as `secret`."""
_OPTIONS = r"\b[^\n|;&]{0,120}?\s"
_PASSWORD_OPTIONS = {
    r"mysql\w{0,8}|mariadb|7z|unrar|rar": "-p",
    r"sshpass|(?:docker|podman|az|oc|helm registry) login|mongo\w{0,8}|cqlsh": "-p ?",
    r"redis-cli": "-a ",
    r"sqlcmd|bcp|(?:un)?zip|ipmitool|mosquitto_[ps]ub": "-P ?",
    r"ldap\w{3,8}": "-w ",
    r"ssh-keygen": "-[NP] ",
    r"curl|http|wget": r"""(?:-u ?|--user[ =]|-a )['"]?[^\s:]{0,60}:""",
    r"smbclient": r"-U [^\s%]{1,60}%",
    r"openssl": r"(?:-k |-pass\w{0,3} pass:)",
}
_FORMATS = [
    re.compile(
        r"://[^\s/:@]{0,100}:(?!\d{1,5}[/?])(?P<secret>[^\s@]{1,100}(?:@[^\s@]{1,40})?)@[\w\[]"
    ),
    re.compile(
        r"""authorization['"]?[:=] ?['"]?(?:basic|bearer|token|apikey) """
        r"""(?P<secret>[\w.~+/=-]{6,})""",
        re.I,
    ),
    re.compile(r"\b[Bb]earer (?=[\w.-]{0,40}\d)(?P<secret>[\w.~+/=-]{8,})"),
    *(
        re.compile(rf"\b(?:{command}){_OPTIONS}{option}{ARGUMENT}")
        for command, option in _PASSWORD_OPTIONS.items()
    ),
    re.compile(
        rf"(?:\bidentified (?:with \w{{1,40}} )?by (?=['\"])|--pass\w{{0,6}} ){ARGUMENT}", re.I
    ),
    # Vendors' keys have well-known prefixes. A name such as "sk-learn-tutorial" has no digit.
    re.compile(
        r"(?<![A-Za-z\d])(?P<secret>(?:sk|pk|rk|gh[pousr]|github_pat|glpat|xox[a-z]|hf|npm)[-_]"
        r"(?=[\w-]{0,60}\d)(?=[\w-]{0,60}?[A-Za-z\d]{8})[\w-]{10,}"
        r"|(?:AKIA|ASIA)[A-Z\d]{16}|(?:AIza|eyJ)[\w.-]{12,})",
        re.A,
    ),
    # A key block that was cut off has no END line, so it lasts while its lines look like Base64.
    re.compile(
        r"PRIVATE KEY(?: BLOCK)?-----(?:\s|\\n){1,20}(?:[\w-]{1,20}: [^\n]{0,80}\s{1,9}){0,4}"
        r"(?P<secret>(?:[A-Za-z\d+/=]{16,}+(?:\s|\\n){0,20}+)++(?:[A-Za-z\d+/=]++(?!\s?\w))?"
        r"|[A-Za-z\d+/=\s]{1,4000}(?=-----END))"
    ),
    # Social security and national insurance numbers, IBANs, and Chinese identity numbers.
    re.compile(
        r"(?<![\w-])(?P<secret>\d{3}-\d\d-\d{4}|[A-Z]{2}(?: ?\d\d){3} ?[A-D]"
        r"|[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){3,7}(?: ?\d{1,3})?"
        r"|[1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dXx])(?![\w-])",
        re.A,
    ),
    re.compile(
        r"(?:\b(?:passport|driv\w{1,4}(?:['’]s)? licen[cs]e|id(?:entity)? (?:card|number|no)"
        r"|national insurance|social security|(?:credit|debit|company|bank|visa) card|mastercard"
        r"|amex|bank (?:account|details)|sort code|taxpayer)\b"
        r"|护照|身份证|驾照|驾驶证|社保号|银行卡|信用卡)"
        r"(?:[^.!?\n。]|(?<=\bno)\.|(?<=\bnr)\.){0,40}?(?<![a-z\d$€£¥-])(?!\d{4}-\d\d-\d\d)"
        r"(?P<secret>[a-z]{0,5}-?\d(?:[ -]?\d){5,}[a-z\d]*)",
        re.I,
    ),
]
LONG_NUMBER = re.compile(
    r"(?<![\d.])(?:\d{14,19}|\d{4}([ -])(?:\d{4}\1\d{4}\1\d{4}(?:\1\d{3})?|\d{6}\1\d{4,5}))(?!\d)"
)
_CELL_SEPARATORS = "|\t,;"


def formatted_secrets(text: str) -> Iterator[Span]:
    for secret_format in _FORMATS:
        yield from (match.span("secret") for match in secret_format.finditer(text))
    yield from (match.span() for match in LONG_NUMBER.finditer(text) if _is_card_number(match[0]))
    yield from _secret_cells(text)


def _is_card_number(number: str) -> bool:
    """Whether the digits are grouped as on a payment card, or else pass a card's Luhn check.

    Groups that could all be years are no card number.
    """
    if not number.isdigit():
        return not all(group.startswith(("19", "20")) for group in re.split("[ -]", number))
    doubled = (int(digit) * (1 + index % 2) for index, digit in enumerate(reversed(number)))
    return number[0] in "23456" and sum(n // 10 + n % 10 for n in doubled) % 10 == 0


def _secret_cells(text: str) -> Iterator[Span]:
    """Yield the cells of each table column that is headed, say, "password"."""
    separator, previous_line, line_start = "", "", 0
    columns: set[int] = set()
    for line in text.split("\n") if "\n" in text else ():
        if columns and separator in line:
            start = line_start
            for column, cell in enumerate(line.split(separator)):
                if column in columns and cell.strip(" -:"):
                    yield start, start + len(cell)
                start += len(cell) + 1
        else:
            separator = next((mark for mark in _CELL_SEPARATORS if mark in line), "")
            is_first_row = separator and previous_line.count(separator) != line.count(separator)
            columns = _secret_columns(line.split(separator)) if is_first_row else set()
        previous_line, line_start = line, line_start + len(line) + 1


def _secret_columns(headings: list[str]) -> set[int]:
    """Return the indexes of the columns whose heading names a secret.

    Prose and code have commas too, so a line counts only if each heading is a few bare words.
    """
    cells = [heading.strip(' "*\r') for heading in headings]
    if not all(re.fullmatch(r"(?:[\w#-]{1,30} ?){0,3}+", cell) for cell in cells):
        return set()
    if headings[-1].strip() == "" and headings[0].strip():  # A list in code ends in a comma.
        return set()
    return {
        column
        for column, cell in enumerate(cells)
        if any(name.end == len(cell) and name.kind != "hint" for name in secret_names(cell))
    }
