import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxchat.memory.masking import Secrets
from ctxchat.memory.messages import Message

KEY = "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBg\nQ==\n-----END PRIVATE KEY-----"


def secrets_of(*texts):
    """The last text is the user's, and they alternate."""
    roles = ["assistant", "user"] * len(texts)
    pairs = zip(roles[len(roles) - len(texts) :], texts, strict=True)
    return Secrets([Message(n, None, n, *pair, "complete", "") for n, pair in enumerate(pairs, 1)])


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
