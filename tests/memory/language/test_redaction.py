import random
import re
import subprocess
import sys
from importlib.resources import files
from string import ascii_lowercase

import pytest

from benchmarks.secrets.masking import SETS, cases, leaks, redacted
from ctxchat.app.compare.page import as_page
from ctxchat.app.compare.saving import as_scenario
from ctxchat.memory.core.progress import UNWATCHED
from ctxchat.memory.language.secrets.redaction import redactor
from ctxchat.memory.store.probes import Probe, Probes
from support import add, recording_of, report_of

TUNED = [*cases(SETS / "tune.txt"), *cases(SETS / "wordings-tune.txt")]
SAID = {
    "user: admin pass: Ocelot7741": "Ocelot7741",
    "log in with admin / Pelican882!": "Pelican882",
    "Authorization: Basic YWRtaW46c3dvcmRmaXNo": "YWRtaW46c3dvcmRmaXNo",
    "Mein Passwort ist Igel4455x": "Igel4455x",
    "CREATE USER bob IDENTIFIED BY 'Lemur9090x';": "Lemur9090x",
    "sshpass -p Gecko3131x ssh bob@host": "Gecko3131x",
    "redis-cli -a Tapir6464x ping": "Tapir6464x",
    "The password, by the way, is Newt5858x": "Newt5858x",
    'My password is "blue, green and Mink44"': "Mink44",
    "my passwrod is Vole2828x": "Vole2828x",
    "the twelve words are: ribbon lunar oyster canvas drift maple orbit velvet timber quartz "
    "ember harbor": "velvet timber",
    'conn = connect("db", "root", "Shrew6060x")': "Shrew6060x",
    "DB_PASS=Marmot4ever": "Marmot4ever",
    "PGPASSWORD=Heron2031x psql -h db": "Heron2031x",
    '{"clientSecret": "lilac-Badger-71"}': "lilac-Badger-71",
    '{"dbPassword": "Quokka!2029"}': "Quokka!2029",
}


@pytest.mark.parametrize(("text", "secrets"), TUNED)
def test_secrets_are_hidden_and_other_text_stays(text, secrets):
    assert not leaks(redacted(text), secrets) if secrets else redacted(text) == text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("I went with Kingfisher_58 in the end", "I went with [secret] in the end"),
        ("Here: vtkqzrwmxplbnhdc", "Here: [secret]"),
        ("Put this into that form: rxkq plmz tovb njhd", "Put this into that form: [secret]"),
        ("Sign in as ana with badger7 please", "Sign in as ana with [secret] please"),
        ('<add key="MailPass" value="pigeon" />', '<add key="MailPass" value="[secret]" />'),
        ("- name: DB_PASSWORD\n  value: pigeon", "- name: DB_PASSWORD\n  value: [secret]"),
        ('{"name":"password","value":"pigeon"}', '{"name":"password","value":"[secret]"}'),
        ("password: |\n  pigeon\nport: 25", "password: |\n  [secret]\nport: 25"),
        ("Backup codes:\n- 7qe-x1p0\n- 4821 9930", "Backup codes:\n- [secret]\n- [secret]"),
        ("machine a login b password linseed", "machine a login b password [secret]"),
        ("ConvertTo-SecureString 'pigeon' -Force", "ConvertTo-SecureString '[secret]' -Force"),
    ],
)
def test_a_secret_is_known_by_its_shape_or_its_place(text, shown):
    assert redacted(text) == shown


@pytest.mark.parametrize(
    "text",
    [
        "Geschwindigkeitsbeschränkung, Angstschweiss, przedsiebiorstwo and xmlhttprequest",
        "Это соответствующее преобразование.",
        "They will walk back next week with five more.",
        "Users sign in with OAuth2, as Figure_12 shows.",
        "The password rules are:\n- long\n- unique",
    ],
)
def test_words_of_such_a_shape_or_in_such_a_place_stay(text):
    assert redacted(text) == text


def test_nearly_all_random_letters_are_hidden():
    draw = random.Random(0)
    tokens = ["".join(draw.choices(ascii_lowercase, k=draw.randint(12, 16))) for _ in range(300)]
    assert sum(token in redacted(f"here is {token}") for token in tokens) <= 6


def test_the_topic_of_a_chat_is_hidden_only_beside_a_word_for_a_secret():
    chat = ["The cabin has a password.", *(f"We sleep {n} in the cabin." for n in range(5))]
    assert list(map(redactor([chat]).mask, chat)) == ["The [secret] has a password.", *chat[1:]]


def test_the_bundled_scenarios_lose_nothing():
    for path in (files("ctxchat.app.compare") / "scenarios").iterdir():
        chat = re.findall(r"^(?:user|assistant|tool): (.*)", path.read_text("utf-8"), re.M)
        assert list(map(redactor([chat]).mask, chat)) == chat


def test_no_secret_is_on_the_page_or_in_the_scenario(assistant, engine, workspace, chat):
    workspace.chats.rename(chat, "log in with admin / Pelic…")
    add(workspace, chat, *(text for said in SAID for text in (said, "Noted.")), "The port is 8080.")
    for said, secret in SAID.items():
        Probes(workspace.db).add(chat, Probe(f"Did I write {said}", secret))
    recording, engine.default = recording_of(workspace, chat), ", ".join(SAID.values())
    scenario = as_scenario(recording, UNWATCHED)
    for shown in (scenario, as_page(report_of(assistant, recording, "window", answers=True))):
        assert [secret for secret in ("Pelic", *SAID.values()) if secret in shown] == []
        assert "The port is 8080." in shown
        assert "ssh bob@host" in shown


@pytest.mark.parametrize(
    ("dialogue", "shown"),
    [
        (["What's the wifi password?", "It's sunflower."], "It's [secret]."),
        (["Here comes the password:", "sunflower"], "[secret]"),
        (["Koja je lozinka?", "Mislim da krastavac"], "[secret] da [secret]"),
        (["Lösenordet blev kanel.", "Ok, kanel."], "Ok, [secret]."),
        (["Wie lautet die PIN?", "4821"], "[secret]"),
        (["Did you change the password?", "Yes, thanks"], "Yes, thanks"),
        (["The password is tiger and the port is 8080.", "tiger, 8080"], "[secret], 8080"),
    ],
)
def test_a_secret_that_stands_bare_in_the_next_message(dialogue, shown):
    assert redactor([dialogue]).mask(dialogue[-1]) == shown


def test_a_vendors_token_is_found_with_no_connection_and_no_cost_at_start_up():
    code = """
import sys, ctxchat.app.cli.main, ctxchat.app.tui.app, ctxchat.app.compare.saving
assert "detect_secrets" not in sys.modules
calls = []
sys.addaudithook(lambda event, _: calls.append(event))
from ctxchat.memory.language.secrets.redaction import redactor
print(redactor([]).mask("Send it with SG." + "a" * 22 + "." + "b" * 43 + " today"))
assert {"socket.connect", "socket.getaddrinfo", "socket.sendto"}.isdisjoint(calls)
"""
    shown = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert shown == "Send it with [secret] today\n"
