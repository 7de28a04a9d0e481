import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.secrets.masking import SETS, cases
from ctxchat.memory.core.messages import Message
from ctxchat.memory.language.secrets.find import chat_secrets, masked

KEY = "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBg\nQ==\n-----END PRIVATE KEY-----"


def secrets_of(*texts):
    """The last text is the user's, and they alternate."""
    roles = ["assistant", "user"] * len(texts)
    pairs = zip(roles[len(roles) - len(texts) :], texts, strict=True)
    return chat_secrets(
        [Message(n, None, n, *pair, "complete", "") for n, pair in enumerate(pairs, 1)]
    )


@pytest.mark.parametrize(
    ("said", "later", "shown"),
    [
        (["My password is tiger."], "It was Tiger.", "It was [secret]."),
        (["What is your PIN?", "4821"], "Try 4821, not 48210.", "Try [secret], not 48210."),
        (["Use postgres://me:s3cretpw@db/app"], "It is s3cretpw", "It is [secret]"),
        (["我的密码是abc12345，别忘了。"], "是abc12345吗", "是[secret]吗"),
        ([], "Card 4111 1111 1111 1111, please.", "Card [secret], please."),
        ([], KEY, "-----BEGIN PRIVATE KEY-----\n[secret]\n-----END PRIVATE KEY-----"),
        (["What is your password? I will not store it.", "mango77"], "mango77", "[secret]"),
        (["Please enter your password.", "Sure, mango77"], "Sure: mango77", "Sure: [secret]"),
        (["My password is `red horse battery staple`"], "red horse battery", "[secret]"),
        (["It is 4111111111111111"], "4111 1111 1111", "[secret]"),
        (["mysql -u me -pR00tPazz", "curl -u bo:Pazz99 x"], "R00tPazz Pazz99", "[secret] [secret]"),
        ([], '{"password": "tiger"}', '{"password": "[secret]"}'),
        (["The token is expired.", "max_token=512"], "It expired at 512.", "It expired at 512."),
        (["The token limit is 500."], "So 500 it is.", "So 500 it is."),
    ],
)
def test_masking(said, later, shown):
    assert secrets_of(*said).mask(later) == shown


@given(st.from_regex(r"[a-z]{2}[0-9][a-zA-Z0-9]{5,20}", fullmatch=True), st.integers(8, 23))
def test_a_secret_that_is_cut_short_is_still_masked(secret, length):
    secrets = secrets_of(f"The api key is {secret}.")
    assert secrets.mask(f"It begins {secret[:length]}…") == "It begins [secret]…"


INNOCENT = [
    *(text for text, secrets in cases(SETS / "tune.txt") if not secrets),
    "The password reset is due on Friday.",
    "The password is hashed with bcrypt.",
    "The password is case sensitive.",
    "The token is base64-encoded.",
    "The secret is patience.",
    "Login: broken since 2026-03-01",
    "The login for guests is OAuth2-based.",
    "The fix is in commit 9f2c41d07be84a3c9d115e6fa0b7c8d2a1b2c3d4.",
    "The parcel's number is 940011189922334.",
    "DB_PASSWORD=$DB_PASSWORD",
    "Thanks, the login works\nBest, Ana",
    "function | owner\ngetToken | Ana\ngetPrice | Bo",
    "登录密码是必须填写的。",
]


@pytest.mark.parametrize("text", INNOCENT)
def test_talk_about_secrets_hides_nothing(text):
    assert masked(text) == text


@pytest.mark.parametrize(
    "said",
    [
        ["The login is slow on the checkout page."],
        ["Is your login working now?", "No, the checkout page"],
        ["What is your password policy?", "checkout page"],
        ["What is your password?", "I would rather fix the checkout page"],
        ["The password is Checkout77"],
    ],
)
def test_ordinary_words_stay_in_later_sentences(said):
    later = "I must redesign the checkout page"
    assert secrets_of(*said).mask(later) == later


def test_masking_twice_changes_nothing():
    for text, _ in cases(SETS / "tune.txt"):
        assert masked(masked(text)) == masked(text)
