from support import add, opened, screen_text, see, send, until


async def test_the_tiers_view_shows_and_corrects_actions_cards_and_the_stage(workspace, chat):
    add(
        workspace,
        chat,
        "I need to call the bank by 2031-05-06. We are in the planning phase. "
        "Our client is [bold]Norvik.",
        "OK.",
    )
    async with opened(workspace, chat, (80, 24)) as pilot:
        await pilot.press("ctrl+t")
        await see(pilot, "☐ 6 May 2031")
        await see(pilot, "suggested: planning")
        await pilot.press("s", "enter")
        await see(pilot, "Stage planning")
        await pilot.press("x")
        await see(pilot, "Ended actions  1")
        await see(pilot, "[bold]Norvik", "recency", "ratio")
        await pilot.press("3")
        await see(pilot, "archive by hand")
        await pilot.press("e", "!", "enter")
        await see(pilot, "Norvik!")
        await pilot.press("u")
        await until(lambda: "Norvik!" not in screen_text(pilot.app), 10)


async def test_records_arrive_from_the_screen_and_from_outside_and_a_reply_is_rated(
    workspace, chat
):
    workspace.change_settings(chat, {"strategy": "tiered"})
    async with opened(workspace, chat) as pilot:
        await pilot.press("ctrl+g", *"legal", "enter")
        await see(pilot, "Stage of the work: legal")
        workspace.log.append(chat, workspace.history(chat)[-1], "writeback", "Price: $48")
        await see(pilot, "Writeback  #2")
        await send(pilot, "Hello")
        await send(pilot, "What is the price?")
        await pilot.press("up", "plus")
        await see(pilot, "Marked #6 as good")
    assert workspace.cards(chat).ledger.cards[workspace.history(chat)[1].id].ratings == 1
