import pytest

from ctxchat.app.llm.errors import ModelError
from ctxchat.app.tui.message_view import MessageView
from ctxchat.app.tui.paste import WholePasteParser
from ctxchat.app.tui.text import notify
from support import HOLD, add, chatter, opened, screen_text, see, send, settled, until

AWKWARD = "[/INST] [dbo].[orders] arr[i List<String> \x1b[31m"
SHOWN = AWKWARD.replace("\x1b", "␛")


def contents(workspace, chat):
    return [message.content for message in workspace.history(chat)]


async def test_enter_sends_and_ctrl_j_adds_a_line(workspace, chat):
    async with opened(workspace) as pilot:
        await pilot.press("a", "ctrl+j", "b", "enter")
        await settled(pilot)
        assert contents(workspace, chat) == ["a\nb", "Noted."]
        assert pilot.app.main.editor.text == workspace.chats.draft(chat) == ""


async def test_a_paste_is_one_draft(workspace, chat):
    lines = [f"{n}\t\x1b[31mcolumn" for n in range(40)]
    async with opened(workspace) as pilot:
        parser, sent = WholePasteParser(), "\x1b[200~" + "\r\n".join(lines) + "\x1b[201~"
        for chunk in (sent[:100], sent[100:-3], sent[-3:]):
            for event in parser.feed(chunk):
                pilot.app.post_message(event)
        await settled(pilot)
        assert pilot.app.main.editor.text == "\n".join(lines).replace("\x1b", "␛")
    assert contents(workspace, chat) == []
    assert workspace.chats.draft(chat) == "\n".join(lines).replace("\x1b", "␛")


async def test_awkward_text_is_shown_as_text_everywhere(assistant, workspace, chat, reader):
    workspace.chats.rename(chat, f"title {AWKWARD}")
    workspace.pins.edits.set(chat, "[b]key", AWKWARD)
    workspace.change_settings(chat, {"compact_after_messages": 4, "budget": 4000})
    add(workspace, chat, "Hi.", *chatter(2), f"bot {AWKWARD}", f"you {AWKWARD}")
    (span,) = assistant.digest(chat).plan.spans
    assistant.edit_summary(chat, span, f"summary {AWKWARD}")
    async with opened(workspace, size=(200, 70)) as pilot:
        notify(pilot.app, f"Notice {AWKWARD}")
        await see(pilot, f"Notice {SHOWN}")
        text = screen_text(pilot.app)
        for place in ("title", "bot", "you", "summary", "[b]key ", "- [b]key:"):
            assert f"{place} {SHOWN}" in text
        assert "\x1b" not in text
        for keys in (["ctrl+o"], ["d"], ["n", "r"], ["escape", "escape", "f2", "e"]):
            await pilot.press(*keys)
            await pilot.pause()
            assert SHOWN[:22] in screen_text(pilot.app)
            assert "\x1b" not in screen_text(pilot.app)


@pytest.mark.parametrize("stop", [False, True])
async def test_a_split_fence_matches_the_stored_text(workspace, chat, engine, stop):
    engine.scripts = [["Here:\n`", "``py", "thon\nx = a[", "0]\ny", HOLD, " = 2\n``", "`\nDone."]]
    async with opened(workspace) as pilot:
        conversation = pilot.app.main.conversation
        await pilot.press("a", "enter")
        await see(pilot, "x = a[0]")
        assert [fence.code for fence in conversation.query("MarkdownFence")] == ["x = a[0]\ny"]
        if stop:
            await pilot.press("escape")
        else:
            engine.released.set()
        await settled(pilot)
        code = "x = a[0]\ny" if stop else "x = a[0]\ny = 2"
        assert [fence.code for fence in conversation.query("MarkdownFence")] == [code]
        ending = "" if stop else "\n```\nDone."
        assert contents(workspace, chat)[1] == f"Here:\n```python\n{code}{ending}"
        assert ("stopped" in screen_text(pilot.app)) == stop


@pytest.mark.parametrize(
    "reply", ["<think>Xanadu</think>Yes", "<think>Xanadu", "Xanadu</think>Yes"]
)
async def test_thinking_is_folded(workspace, engine, reply):
    engine.scripts = [[reply, HOLD]]
    async with opened(workspace) as pilot:
        await pilot.press("a", "enter")
        await see(pilot, "▸ Thinking")
        engine.released.set()
        await settled(pilot)
        await see(pilot, "▸ Thinking")
        assert "Xanadu" not in screen_text(pilot.app)
        await pilot.press("up", "t")
        await see(pilot, "Xanadu")


async def test_regenerate_edit_and_move_between_branches(workspace, chat, engine):
    engine.scripts = ["First.", "Second.", "Third."]
    async with opened(workspace) as pilot:
        await send(pilot, "Hello")
        await pilot.press("ctrl+r")
        await settled(pilot)
        await see(pilot, "‹ 2/2 ›")
        await pilot.press("up", "left")
        await settled(pilot)
        assert contents(workspace, chat) == ["Hello", "First."]
        await pilot.press("c")
        assert pilot.app.clipboard == "First."
        await pilot.press("up", "e", "!", "enter")
        await settled(pilot)
        assert contents(workspace, chat) == ["Hello!", "Third."]
        await pilot.press("up", "up", "left")
        await settled(pilot)
        assert contents(workspace, chat) == ["Hello", "Second."]


async def test_an_edited_reply_gets_a_branch_and_asks_the_model_nothing(workspace, chat, engine):
    add(workspace, chat, "Hello", "Hi")
    async with opened(workspace) as pilot:
        await pilot.press("up", "e", "!", "enter")
        await see(pilot, "‹ 2/2 ›")
    assert contents(workspace, chat) == ["Hello", "Hi!"]
    assert engine.requests == []


async def test_a_refused_message_goes_back_to_its_author(workspace, chat):
    workspace.pins.edits.set(chat, "essay", "word " * 3000)
    async with opened(workspace) as pilot:
        await send(pilot, "Hello")
        assert pilot.app.main.editor.text == "Hello"
        await see(pilot, "Nothing would be sent")
    assert contents(workspace, chat) == []


async def test_after_a_failure_the_draft_is_intact_and_retry_works(workspace, chat, engine):
    engine.scripts = [[HOLD, ModelError("the model process ended (Aborted); try again")]]
    async with opened(workspace) as pilot:
        await pilot.press("a", "enter", "b")
        engine.released.set()
        await see(pilot, "(Aborted)")
        await pilot.press("ctrl+r")
        await settled(pilot)
        assert pilot.app.main.editor.text == "b"
    assert contents(workspace, chat) == ["a", "Noted."]


async def test_a_reply_lands_in_its_own_chat(workspace, chat, engine):
    engine.scripts = [["For the", HOLD, " first chat."]]
    async with opened(workspace) as pilot:
        await pilot.press("a", "enter")
        await until(engine.holding.is_set)
        await pilot.press("ctrl+n", "b")
        engine.released.set()
        await settled(pilot)
        other = pilot.app.main.chat
        assert "For the" not in screen_text(pilot.app)
    assert contents(workspace, chat) == ["a", "For the first chat."]
    assert (contents(workspace, other), workspace.chats.draft(other)) == ([], "b")


async def test_a_long_chat_mounts_a_window_and_marks_where_verbatim_begins(workspace, chat):
    add(workspace, chat, *chatter(100))
    async with opened(workspace) as pilot:
        main = pilot.app.main
        covered = main.snapshot.summaries[-1].span.last
        assert len(main.query(MessageView)) <= 20
        await main.conversation.go_to(covered + 1)
        await see(pilot, f"#1–{covered} summarised")
        await pilot.press("f3", "g")
        await until(lambda: main.conversation.has_focus)
        assert main.conversation.selected.position == 1
        assert len(main.query(MessageView)) <= 20


async def test_a_message_sent_just_before_a_switch_leaves_no_draft(workspace, chat):
    async with opened(workspace) as pilot:
        workspace.chats.rename(chat, "First")
        main = pilot.app.main
        main.editor.fill("Hello")
        main._submit(main.editor.Submitted("Hello"))
        await main.open(None)
        await settled(pilot)
    assert (contents(workspace, chat), workspace.chats.draft(chat)) == (["Hello", "Noted."], "")


async def test_the_end_of_a_reply_leaves_the_reader_where_they_are(workspace, chat, engine):
    add(workspace, chat, *chatter(30))
    engine.scripts = [["One", HOLD]]
    async with opened(workspace) as pilot:
        await pilot.press("a", "enter")
        await see(pilot, "One")
        await pilot.press("up", "home")
        engine.released.set()
        await settled(pilot)
        assert pilot.app.main.conversation.selected.position == 1
        await see(pilot, "exhibit 0 ")
