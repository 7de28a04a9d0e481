import re

from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.tui.dialogs import Form
from ctxchat.app.tui.editor import Editor
from support import add, chatter, opened, pins_of, screen_text, see, send, settled, until


async def fill_form(pilot, *texts):
    await until(lambda: isinstance(pilot.app.screen, Form) and pilot.app.screen.query(Editor))
    for editor, text in zip(pilot.app.screen.query(Editor), texts, strict=True):
        editor.fill(text)
    await pilot.press("enter")
    await settled(pilot)


async def test_pins_are_added_edited_locked_deleted_and_undone(workspace, chat):
    add(workspace, chat, "Our budget is $3,000.", "OK.")
    async with opened(workspace) as pilot:
        await pilot.press("f2", "l")
        await settled(pilot)
        assert pins_of(workspace, chat)["budget"].locked
        await pilot.press("e")
        await fill_form(pilot, "budget", "$5")
        await pilot.press("a")
        await fill_form(pilot, "Budget", "formal")
        await see(pilot, "a pin 'budget' already")
        await fill_form(pilot, "tone", "formal")
        await see(pilot, "- budget: $5", "- tone: formal")
        await pilot.press("d")
        await settled(pilot)
        assert list(pins_of(workspace, chat)) == ["tone"]
        await pilot.press("u")
        await settled(pilot)
        await see(pilot, "- budget: $5")


async def test_one_key_accepts_a_near_miss(workspace, chat, reader):
    message = reader.script("user", "{{I like blue doors|a want may|doors}}.", unsure=False)
    add(workspace, chat, message, "OK.")
    async with opened(workspace, size=(160, 60)) as pilot:
        await see(pilot, "pin it?")
        assert "- doors" not in screen_text(pilot.app)
        await pilot.press("f2", "y")
        await see(pilot, "- doors: I like blue doors")


async def test_one_key_settles_a_pin_in_doubt(workspace, chat, reader):
    for marked in ("{{We go by train|a want|train}}.", "{{We take the car|b want >a|car}}."):
        add(workspace, chat, reader.script("user", marked, unsure=True), "OK.")
    async with opened(workspace, size=(160, 60)) as pilot:
        await see(pilot, "1 in doubt")
        await pilot.press("f2", "y")
        await until(lambda: "in doubt" not in screen_text(pilot.app))
    assert [pin.full_value for pin in workspace.dictionary(chat).pins] == ["We take the car"]


async def test_without_the_embedder_the_pane_offers_it(workspace, chat, monkeypatch):
    monkeypatch.setattr("ctxchat.app.llm.embedder.ProcessReader", lambda _: None)
    add(workspace, chat, "Our budget is $3,000.", "OK.", "Remember that the key is in the shed.")
    async with opened(workspace, size=(160, 60)) as pilot:
        await see(pilot, "Automatic pins need the embedder")
    (pin,) = workspace.dictionary(chat).pins
    assert "in the shed" in pin.full_value


async def test_summaries_are_a_tree_that_can_be_edited_and_redone(workspace, chat):
    add(workspace, chat, *chatter(80))
    async with opened(workspace, size=(160, 60)) as pilot:
        main = pilot.app.main
        top = main.snapshot.summaries[0]
        await see(pilot, f"{top.span.tokens:,} → {top.tokens} tokens")
        await pilot.press("f3", "enter", "down")
        await until(lambda: top.span.children[0].label + " " in screen_text(pilot.app))
        await pilot.press("up", "e")
        await fill_form(pilot, "Lamps, mostly.")
        assert "Lamps, mostly." in main.snapshot.prompt.text
        await pilot.press("r", "y")
        await settled(pilot)
        assert main.snapshot.summaries[0].text == top.text


async def test_the_prompt_pane_previews_the_draft_and_shows_past_prompts(workspace, chat):
    async with opened(workspace, size=(160, 70)) as pilot:
        await send(pilot, "One")
        workspace.pins.edits.set(chat, "tone", "formal")
        await send(pilot, "Two")
        await pilot.press(*"Three")
        await settled(pilot)
        await see(pilot, "Three<|im_end|>")
        assert re.search(r"tokens ━+ \d+/2,048", screen_text(pilot.app))
        await pilot.press("home", "up", "d")
        await see(pilot, "+ - tone: formal")
        await pilot.press("d", "up", "up")
        await see(pilot, "Prompt of #2")
        assert "- tone: formal" not in screen_text(pilot.app)


async def test_settings_are_checked_and_in_force_at_once(workspace, chat):
    async with opened(workspace) as pilot:
        await pilot.press("ctrl+s", "tab", "5", "enter")
        await see(pilot, "takes a whole number from 128")
        await pilot.press("0", "0", "enter")
        await see(pilot, " / 500 ")
    assert workspace.chats.get(chat).settings == {"budget": 500}


async def test_chats_are_switched_renamed_and_deleted(workspace, chat):
    add(workspace, chat, "In the first chat.")
    second = workspace.chats.create("Second").id
    workspace.chats.save_draft(second, "half a thought")
    async with opened(workspace) as pilot:
        assert pilot.app.main.editor.text == "half a thought"
        await pilot.press("ctrl+o", "down", "r")
        await fill_form(pilot, "First")
        await pilot.press("enter")
        await see(pilot, "In the first chat.")
        assert pilot.app.main.editor.text == ""
        await pilot.press("ctrl+o", "d", "y", "escape")
        await settled(pilot)
        assert "In the first chat." not in screen_text(pilot.app)
    assert [c.title for c in workspace.chats.all() if c.title] == ["Second"]
    assert workspace.chats.draft(second) == "half a thought"


async def test_panes_are_tabs_when_narrow_and_any_can_fill_the_screen(workspace):
    def visible(app):
        return [pane.id for pane in app.main.query(".pane") if pane.region.area]

    async with opened(workspace, size=(80, 24)) as pilot:
        assert visible(pilot.app) == ["conversation"]
        await pilot.press("f4")
        await until(lambda: visible(pilot.app) == ["prompt"])
        await pilot.resize_terminal(120, 30)
        await until(lambda: len(visible(pilot.app)) == 4)
        await pilot.press("f2", "f5")
        await until(lambda: visible(pilot.app) == ["pins"])
        assert pilot.app.main.panes.pins.region.width == 120


async def test_a_click_on_a_tab_focuses_its_pane_and_escape_returns_to_the_draft(workspace):
    async with opened(workspace, size=(80, 24)) as pilot:
        main = pilot.app.main
        await pilot.click("#tab-pins")
        await until(lambda: main.panes.pins.has_focus_within)
        await pilot.press("escape")
        await until(lambda: main.editor.has_focus and main.conversation.region.area)


async def test_help_lists_keys_and_a_theme_from_the_palette_is_remembered(workspace):
    async with opened(workspace) as pilot:
        assert set(pilot.app.available_themes) == {"dark", "light", "high-contrast"}
        await pilot.press("f1")
        await see(pilot, "ctrl+n")
        await pilot.press("escape", "ctrl+p", *"high-con")
        await until(
            lambda: (
                "Theme: dark" not in screen_text(pilot.app)
                and "Theme: high" in screen_text(pilot.app)
            )
        )
        await pilot.press("enter")
        await until(lambda: Workspace().config.theme == "high-contrast")


async def test_two_presses_of_enter_together_save_once(workspace, chat):
    async with opened(workspace) as pilot:
        await pilot.press("f2", "a", "k", "enter", "v")
        for _ in range(2):
            pilot.app.focused.action_submit()
        await settled(pilot)
        assert pilot.app.screen is pilot.app.main
    assert len(workspace.pins.edits.read(chat)) == 1


async def test_a_conflict_is_shown_and_settled_with_one_key(workspace, chat):
    add(workspace, chat, "Never use tabs.", "OK.")
    workspace.pins.edits.set(chat, "budget", "$10")
    async with opened(workspace) as pilot:
        await send(pilot, "Our budget is $4,000.")
        await see(pilot, "#3 says $4,000", "1 in conflict")
        await pilot.press("f2", "y")
        await settled(pilot)
        assert "- budget: $4,000" in pilot.app.main.snapshot.prompt.text
        assert "conflict" not in screen_text(pilot.app)


async def test_a_changed_pin_is_highlighted_and_its_history_restored(workspace, chat):
    async with opened(workspace) as pilot:
        await send(pilot, "Our budget is $3,000.")
        await see(pilot, "$3,000  new")
        await send(pilot, "Make that 3500.")
        await see(pilot, "$3500  was $3,000")
        await pilot.press("f2", "h", "down", "enter")
        await settled(pilot)
        assert pins_of(workspace, chat)["budget"].value == "$3,000"
        await pilot.press("d", "h", "enter")
        await settled(pilot)
        assert pins_of(workspace, chat)["budget"].value == "$3,000"


async def test_raising_a_waiting_pin_brings_it_into_the_prompt(workspace, chat):
    workspace.change_settings(chat, {"budget": 128, "strategy": "pinned"})
    add(workspace, chat, "Never alter ledger_2019. Never alter ledger_2020. My desk is 12.", "OK.")
    async with opened(workspace) as pilot:
        await see(pilot, "outside the prompt")
        assert "desk" not in pilot.app.main.snapshot.pins_in_prompt
        await pilot.press("f2", "end", "plus", "plus")
        await settled(pilot)
        assert "desk" in pilot.app.main.snapshot.pins_in_prompt


async def test_selected_text_is_pinned_and_pins_are_copied(workspace, chat):
    add(workspace, chat, "Where?", "Gate B12")
    async with opened(workspace) as pilot:
        await pilot.press("up", "p", *"gate", "enter")
        await settled(pilot)
        pin = pins_of(workspace, chat)["gate"]
        assert (pin.value, pin.message, pin.locked) == ("Gate B12", 2, True)
        await pilot.press("f2", "c", "enter")
        await settled(pilot)
    assert [list(pins_of(workspace, c.id)) for c in workspace.chats.all()] == [["gate"]] * 2


async def test_a_reply_that_breaks_a_pin_is_flagged_until_regenerated(workspace, engine):
    engine.scripts = ["Try the peanut noodles.", "Try the soup."]
    async with opened(workspace) as pilot:
        await send(pilot, "I'm allergic to peanuts. What should I eat?")
        await see(pilot, "may break the pin")
        await pilot.press("ctrl+r")
        await settled(pilot)
        assert "may break the pin" not in screen_text(pilot.app)
