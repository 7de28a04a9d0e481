"""Recall under `auto` and `semantic`, with the real embedder and reranker."""

from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.progress import UNWATCHED
from ctxchat.memory.language.dates import full_date, periods
from ctxchat.memory.search.chunks import CHUNK_BYTES, chunks
from ctxchat.memory.search.embeddings import Embeddings
from ctxchat.memory.search.query import queries_for
from support import add, blocks, chatter, prompt_for, recalled, say

TRIP = [
    "Well, there it is. We finally saw the puffins on Skomer. It was so good, really.",
    "That sounds worth the wait. They nest there from April to July.",
]


@pytest.fixture
def long_chat(assistant, workspace, chat):
    """The trip is messages 21 and 22, and no summary has all of it."""
    workspace.change_settings(chat, {"budget": 1024})
    add(workspace, chat, *chatter(10), *TRIP, *chatter(40, start=10))
    assistant.digest(chat)
    return chat


def test_semantic_sends_the_top_k_by_cosine_in_time_order(assistant, long_chat, embedders):
    assistant.workspace.change_settings(long_chat, {"strategy": "semantic", "top_k": 4})
    asked = "Which seabirds did we watch on the island?"
    texts = [message.text for message in assistant.workspace.history(long_chat)[:-2]]
    vectors = embedders("default").embed([asked, *texts], UNWATCHED.check)
    best = np.argsort(-(vectors[1:] @ vectors[0]))[:4] + 1

    prompt = prompt_for(assistant, long_chat, asked)
    assert recalled(prompt) == sorted(best)
    assert 21 in best
    assert [block["messages"] for block in blocks(prompt, "recent")] == [[101], [102]]


def test_semantic_says_that_it_needs_an_embedder(assistant, workspace, chat):
    workspace.change_settings(chat, {"strategy": "semantic", "embedder": "off"})
    with pytest.raises(CtxchatError, match="needs an embedder"):
        say(assistant, chat, "Hello.")
    assert workspace.history(chat) == ()


class Counting:
    ready = True

    def __init__(self, embedder, name):
        self.id, self.texts, self._embedder = name, [], embedder

    def embed(self, texts, check):
        self.texts += texts
        return self._embedder.embed(texts, check)


def test_a_message_is_embedded_once_for_each_embedder(workspace, chat, embedders):
    long = "The lamp is bronze. " * 50
    add(workspace, chat, "One.", long)
    first, other = (Counting(embedders("default"), name) for name in ("first", "other"))
    Embeddings(workspace.db, first).branch_vectors(workspace.history(chat), UNWATCHED)
    add(workspace, chat, "Three.")
    for embedder in (first, other):
        embedded = Embeddings(workspace.db, embedder).branch_vectors(
            workspace.history(chat), UNWATCHED
        )
        assert sorted(embedder.texts) == sorted(["One.", *chunks(long), "Three."])
        assert embedded.message_indexes.tolist() == [0, 1, 1, 1, 2]


@pytest.mark.parametrize(
    "asked",
    ["Where did we see the puffins?", "where did we see the puffins", "Which seabirds did we see?"],
)
def test_an_old_message_comes_back_with_its_scores(assistant, long_chat, asked):
    found = {b["messages"][0]: b for b in blocks(prompt_for(assistant, long_chat, asked), "recall")}
    assert "We finally saw the puffins on Skomer." in found[21]["text"]
    assert all(score in found[21]["why"] for score in ("likely", "meaning", "words"))


@pytest.mark.parametrize(
    "asked", ["island with the puffins?", "wo haben wir die Papageitaucher gesehen", "海鹦在哪个岛"]
)
def test_a_question_needs_no_english_question_word(assistant, long_chat, asked):
    assert 21 in recalled(prompt_for(assistant, long_chat, asked))


def test_close_candidates_are_reranked_in_any_language(assistant, long_chat):
    found = blocks(
        prompt_for(assistant, long_chat, "Wann wurde meine Lampe restauriert?"), "recall"
    )
    assert any("reranker" in block["why"] for block in found)


OPTIONS = """There are three ways.

### Option 1: Background tasks
Reply at once, and work afterwards.

### Option 2: A staging table
Stream the rows in with COPY. That is forty times faster.

### Option 3: A queue
It brings retries, and a broker to run."""


@pytest.mark.parametrize("asked", ["lets go with the second option", "第二个方案是什么"])
def test_an_option_is_found_by_its_number(assistant, workspace, chat, asked):
    workspace.change_settings(chat, {"budget": 1024})
    add(workspace, chat, *chatter(3), "The import is slow.", OPTIONS, *chatter(40, start=3))
    assistant.digest(chat)
    assert "Stream the rows in with COPY." in prompt_for(assistant, chat, asked).text


def test_a_list_comes_back_whole_through_the_request_for_it(assistant, workspace, chat):
    items = "- Passport\n- Two chargers\n- Wool socks\n- Earplugs"
    workspace.change_settings(chat, {"budget": 1024})
    add(workspace, chat, "make me a packing list for oslo", f"Take these:\n{items}", *chatter(40))
    assistant.digest(chat)
    assert items in prompt_for(assistant, chat, "give me the oslo packing list again").text


def test_the_first_message_is_found_by_its_place(assistant, long_chat):
    *_, first = blocks(prompt_for(assistant, long_chat, "what was my first message"), "recall")
    assert f"The first message of this chat:\nUser: {next(chatter(1))}" in first["text"]


def test_a_request_to_sum_up_gets_the_summaries(assistant, long_chat):
    prompt = prompt_for(assistant, long_chat, "can you sum up so far?")
    assert (recalled(prompt), prompt.left_out) == ([], [])
    assert blocks(prompt, "summary")


@pytest.mark.parametrize(
    ("text", "is_sent"), [("how many days until 3 March?", True), ("When did we go?", False)]
)
def test_today_s_date_is_sent_when_it_is_needed(assistant, chat, text, is_sent):
    assert (full_date(date.today()) in prompt_for(assistant, chat, text).text) == is_sent


@pytest.mark.parametrize(
    "text",
    [
        "Thanks!",
        "sounds good",
        "how are you?",
        "好的，晚安",
        "How do I reverse a linked list in Rust?",
    ],
)
def test_a_turn_that_needs_no_past_recalls_none(assistant, long_chat, text):
    assert recalled(prompt_for(assistant, long_chat, text)) == []


def test_chat_recalls_nothing_even_after_a_reply_that_strayed(assistant, workspace, long_chat):
    add(workspace, long_chat, "Hello.", "Here is a summary of our conversation.")
    text = "It's great to get out on a boat. Days like these remind me to rest. Have you got plans?"
    assert recalled(prompt_for(assistant, long_chat, text)) == []


def test_a_follow_up_is_resolved_from_the_last_exchange(assistant, workspace, long_chat):
    assert 21 not in recalled(prompt_for(assistant, long_chat, "and why was that"))
    add(workspace, long_chat, "Where did we see the puffins?", "On an island.")
    assert 21 in recalled(prompt_for(assistant, long_chat, "and why was that"))


@pytest.mark.parametrize(
    ("text", "is_follow_up"),
    [
        ("why", True),
        ("when was that?", True),
        ("what about her sister", True),
        ("那是什么时候？", True),
        ("What's my budget?", False),
        ("when did Gina get her tattoo", False),
        ("Is there a food that I dislike?", False),
        ("我的预算是多少？", False),
        ("Thanks, that helps.", False),
    ],
)
def test_what_counts_as_a_follow_up(workspace, chat, text, is_follow_up):
    add(workspace, chat, *TRIP)
    assert queries_for(text, workspace.history(chat))[0].is_follow_up == is_follow_up


def test_a_question_at_the_end_of_a_long_message_is_heard(assistant, long_chat):
    text = (
        "I am writing a newsletter for the allotment society, with sections on compost, tomato "
        "blight, the shed rota and the autumn raffle. Where did we see the puffins?"
    )
    assert 21 in recalled(prompt_for(assistant, long_chat, text))


def test_nothing_in_the_prompt_is_recalled_again(assistant, workspace, long_chat):
    add(workspace, long_chat, TRIP[0], "You said so.")
    prompt = prompt_for(assistant, long_chat, "Where did we see the puffins?")
    assert prompt.text.count(TRIP[0]) == 1


@pytest.mark.parametrize(
    "text",
    ["Add a healthcheck to the Dockerfile", "Make with_backoff async", "use the file from before"],
)
def test_an_order_recalls_what_it_names_whole(assistant, workspace, chat, text):
    steps = "\n".join(f"RUN python -m with_backoff step{n}" for n in range(25))
    code = f"Here is a Dockerfile, as one file:\n```\nFROM python:3.12\n{steps}\n```"
    add(workspace, chat, "Write me a container.", code, *chatter(20))
    assert code in prompt_for(assistant, chat, text).text


def test_no_part_of_a_recent_message_is_recalled(assistant, workspace, chat):
    long = "The revenue query runs on port 5433. " + "It has a good many more details. " * 85
    add(workspace, chat, *chatter(13), "Tell me.", long, "I see.", "Good.")
    prompt = prompt_for(assistant, chat, "Which port does the revenue query run on?")
    assert prompt.text.count("port 5433") == 1


def test_of_a_long_message_the_part_that_matters_is_recalled(assistant, workspace, chat):
    lines = [f"12:00:{n} worker {n} finished its batch" for n in range(400)]
    lines[217] = "12:03:37 FATAL certificate for vault-eu expired"
    add(workspace, chat, "\n".join(lines), "I see.", *chatter(20))
    found = blocks(prompt_for(assistant, chat, "Which certificate expired?"), "recall")
    (text,) = (block["text"] for block in found if block["messages"] == [1])
    assert lines[217] in text
    assert len(text) < 600


@pytest.mark.parametrize(
    ("change", "mark"),
    [
        ("The budget is now $3,500.", "$3,000 [outdated, now $3,500]"),
        ("We no longer have a budget.", "$3,000 [outdated, "),
    ],
)
@pytest.mark.usefixtures("compacting")
def test_a_value_that_a_pin_has_replaced_is_marked(assistant, workspace, chat, change, mark):
    add(workspace, chat, "Our budget is $3,000.", "Fine: a budget of $3,000.", change, "OK.")
    add(workspace, chat, *chatter(40))
    found = blocks(prompt_for(assistant, chat, "What was the budget?"), "recall")
    old = [block["text"] for block in found if "$3,000" in block["text"]]
    assert old
    assert all(mark in text for text in old)


@pytest.mark.usefixtures("compacting")
def test_a_day_finds_what_was_said_on_it(assistant, workspace, chat):
    parent = None
    for n, text in enumerate(chatter(40)):
        role, at = ("user", "assistant")[n % 2], f"2024-{1 + n // 8:02}-09T10:00:00"
        parent = workspace.log.append(chat, parent, role, text, created_at=at)
    found = blocks(prompt_for(assistant, chat, "What did we discuss on 9 March 2024?"), "recall")
    assert found
    assert all(17 <= block["messages"][0] <= 24 and "date" in block["why"] for block in found)
    assert "[9 March 2024]" in found[0]["text"]


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("on the 3rd of May, 2023", "2023-05-03", "2023-05-03"),
        ("May 3 2023", "2023-05-03", "2023-05-03"),
        ("2023-05-03", "2023-05-03", "2023-05-03"),
        ("in february", "2024-02-01", "2024-02-29"),
        ("2023年5月3日说的", "2023-05-03", "2023-05-03"),
        ("yesterday", "2024-06-11", "2024-06-11"),
        ("上周", "2024-06-03", "2024-06-09"),
        ("two days ago", "2024-06-10", "2024-06-10"),
        ("last Friday", "2024-06-07", "2024-06-07"),
    ],
)
def test_dates_are_read(text, first, last):
    expected = [(date.fromisoformat(first), date.fromisoformat(last))]
    assert periods(text, date(2024, 6, 12), [2024]) == expected


@pytest.mark.parametrize("text", ["I may go", "they march on", "31 February 2023", "99月", "0月"])
def test_what_is_no_date_gives_none(text):
    assert periods(text, date(2024, 6, 12), [2024]) == []


@pytest.mark.parametrize("embedder", ["default", "off"])
@pytest.mark.parametrize("asked", ["什么时候迁移？", "迁移", "orders"])
def test_recall_finds_both_scripts(assistant, workspace, chat, embedder, asked):
    workspace.change_settings(chat, {"embedder": embedder, "budget": 1024})
    add(workspace, chat, *chatter(3), "明天迁移orders表", "好的。", *chatter(60, start=3))
    assistant.digest(chat)
    prompt = prompt_for(assistant, chat, asked)
    assert 7 in recalled(prompt) or "明天迁移orders表" in blocks(prompt, "summary")[0]["text"]


def test_without_the_embedder_recall_is_by_keyword_and_says_so(assistant, long_chat, empty_machine):
    prompt = prompt_for(assistant, long_chat, "Where did we see the puffins?")
    assert 21 in recalled(prompt)
    assert all("keywords only" in block["why"] for block in blocks(prompt, "recall"))
    assert any("models pull embedder" in item.why for item in prompt.left_out)


def test_other_chats_change_nothing(assistant, workspace, long_chat):
    before = prompt_for(assistant, long_chat, "Where did we see the puffins?")
    add(workspace, workspace.chats.create().id, *["Puffins! See the puffins on Lundy."] * 50)
    assert prompt_for(assistant, long_chat, "Where did we see the puffins?") == before


@given(
    st.lists(st.sampled_from(["word ", "End. ", "迁移", "。", "\n", "🙂", "x" * 90]), max_size=300)
)
def test_chunks_join_up_and_fit_the_embedder(pieces):
    found = chunks(text := "".join(pieces))
    assert "".join(found) == text
    assert all(0 < len(chunk.encode()) <= CHUNK_BYTES for chunk in found)


@pytest.mark.usefixtures("compacting")
def test_a_value_is_marked_by_the_words_around_its_segment(assistant, workspace, chat):
    reply = "Here is the budget in short:\n- Total: $3,000\n- Length: one week"
    add(workspace, chat, "Our budget is $3,000.", "OK.", *chatter(2), "Lay it out.", reply)
    add(workspace, chat, "The budget is now $3,500.", "OK.", *chatter(40))
    assert "- Total: $3,000 [outdated" in prompt_for(assistant, chat, "budget total?").text
