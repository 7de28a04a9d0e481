"""`ask`, `prompt` and `digest`."""

import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import IO

import click

from ctxchat.app.chat.attaching import attach_file, read_text
from ctxchat.app.chat.read_ahead import read_ahead
from ctxchat.app.chat.turn import Finished, Sent, take_turn
from ctxchat.app.cli.common import (
    Call,
    ProgressLine,
    chat_argument,
    given_text,
    note,
    records,
    shared_options,
    write,
)
from ctxchat.app.cli.completion import chat_names
from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.messages import check_length
from ctxchat.memory.core.prompt import Prompt
from ctxchat.memory.core.thinking import could_open_thought, split_thinking
from ctxchat.memory.facts.pins.breaches import find_breaches
from ctxchat.memory.prompt_log import log_current_prompt
from ctxchat.memory.strategies import build_prompt
from ctxchat.memory.upkeep import upkeep_for

each_option = click.option(
    "--each", type=click.File("rb"), metavar="FILE", help="Take every line as a message."
)


@click.command()
@click.argument("text", required=False)
@click.option(
    "--chat",
    metavar="CHAT",
    shell_complete=chat_names,
    help="Continue this chat instead of starting one.",
)
@click.option(
    "--file",
    "files",
    multiple=True,
    type=click.Path(path_type=Path),
    help="Attach this file first.",
)
@each_option
@click.option(
    "--pause",
    type=click.FloatRange(0, 86_400),
    default=0.0,
    metavar="SECONDS",
    help="Wait this long between turns.",
)
@shared_options
def ask(
    call: Call,
    text: str | None,
    chat: str | None,
    files: Sequence[Path],
    each: IO[bytes] | None,
    pause: float,
) -> None:
    """Send TEXT, or standard input, and stream the reply."""
    chats = call.workspace.chats
    chat_id = chats.get(chat).id if chat is not None else None
    messages = _messages(text if each else given_text(text), each)
    call.assistant.engine.start()
    chat_id = chat_id or chats.create().id
    try:
        with ProgressLine() as progress:
            for path in files:
                attach_file(call.workspace, chat_id, path, progress)
            call.assistant.digest(chat_id, progress, warm=False)
        for number, message in enumerate(messages, start=1):
            _stream_turn(call, chat_id, message)
            resume_at = time.monotonic() + pause
            with ProgressLine() as progress:
                call.assistant.digest(chat_id, progress, warm=number < len(messages))
            if number < len(messages):
                read_ahead(call.assistant, chat_id)
                time.sleep(max(0, resume_at - time.monotonic()))
    except CtxchatError as error:
        if chat or not chats.get(chat_id).length:
            raise
        raise CtxchatError(f"{error} (the chat is kept: --chat {chat_id})") from error
    finally:
        if not chat and not chats.get(chat_id).length:
            call.workspace.delete(chat_id)
    if not chat and not call.as_json:
        note(f"To continue: ctxchat ask --chat {chat_id}")


def _stream_turn(call: Call, chat: str, message: str) -> None:
    text = written = ""
    with (
        ProgressLine() as progress,
        closing(take_turn(call.assistant, chat, message, progress)) as events,
    ):
        for event in events:
            match event:
                case Sent():
                    progress.erase()
                    _note_cuts(event.prompt)
                case str() if not call.as_json:
                    text += event
                    if not could_open_thought(text):
                        written = _write_rest(split_thinking(text).answer, written)
                case Finished():
                    if not call.as_json:
                        _write_rest(event.reply.text, written)
                    _report_turn(call, chat, event)


def _write_rest(answer: str, written: str) -> str:
    """Write the part of the answer that follows `written`, and return all that is now written."""
    if not answer.startswith(written):  # What looked like the answer was thinking.
        write("\n")
        written = ""
    write(answer[len(written) :])
    return answer


def _report_turn(call: Call, chat: str, turn: Finished) -> None:
    dictionary = call.workspace.dictionary(chat)
    breaches = find_breaches(turn.reply.text, dictionary.pins)
    if call.as_json:
        data = {
            "chat": chat,
            "reply": turn.reply.text,
            "thinking": split_thinking(turn.reply.content).thinking,
            "status": turn.reply.status,
            "prompt": turn.prompt.as_json(),
            "evaluated_tokens": turn.evaluated_tokens,
            "reused_tokens": turn.reused_tokens,
            "first_token_s": turn.first_token_s,
            "tokens_per_s": turn.tokens_per_s,
            "breaches": [{"key": b.pin.key, "evidence": b.evidence} for b in breaches],
        }
        call.result(data, "")
        return
    write("\n")
    if turn.reply.status == "length":
        note("The reply reached max_reply and was cut off.")
    for breach in breaches:
        note(f"Careful: {breach}.")
    for key, conflict in dictionary.conflicts.items():
        if conflict.message == dictionary.latest:
            note(
                f"Your pin {key!r} stands, but {conflict.conflict_text}; see `ctxchat pins settle`."
            )


@click.command()
@chat_argument
@click.argument("text", required=False)
@each_option
@shared_options
def prompt(call: Call, chat: str, text: str | None, each: IO[bytes] | None) -> None:
    """Show what would be sent for TEXT. Adds no message."""
    chat = call.workspace.chats.get(chat).id
    messages = _messages(text, each) if text or each else [""]
    with ProgressLine() as progress:
        call.assistant.digest(chat, progress, warm=False)
    for message in messages:
        with ProgressLine() as progress:
            built = build_prompt(call.assistant.view(chat, message, progress))
        call.result(built.as_json(), built.text)
        if not call.as_json:
            note(f"{built.tokens:,} of {built.budget:,} tokens, strategy {built.strategy}")
            for item in built.left_out:
                note(f"Left out: {item}")


@click.command()
@click.argument("chats", metavar="[CHAT]...", nargs=-1, shell_complete=chat_names)
@shared_options
def digest(call: Call, chats: tuple[str, ...]) -> None:
    """Bring pins, summaries and embeddings up to date, in all chats if none is named."""
    workspace = call.workspace
    rows = []
    for chat in [workspace.chats.get(name) for name in chats] or workspace.chats.all():
        with ProgressLine() as progress:
            selection = call.assistant.digest(chat.id, progress, embed=True)
            if upkeep_for(call.assistant.view(chat.id, progress=progress)).consolidates:
                call.assistant.consolidate(chat.id, progress)
            log_current_prompt(workspace.db, call.assistant.view(chat.id, progress=progress))
        pins = workspace.dictionary(chat.id).pins
        rows.append(
            {
                "chat": chat.id,
                "title": chat.name,
                "messages": chat.length,
                "pins": len(pins),
                "summarised": selection.plan.covered if selection.plan else 0,
            }
        )
    call.result(rows, records(rows))


def _messages(text: str | None, each: IO[bytes] | None) -> list[str]:
    if each and text:
        raise click.UsageError("give TEXT or --each, not both")
    lines = read_text(each).split("\n") if each else [text or ""]
    if not (messages := [line for line in lines if line.strip()]):
        raise CtxchatError("the message is empty; give some text to send")
    for message in messages:
        check_length(message)
    return messages


def _note_cuts(prompt: Prompt) -> None:
    for item in prompt.left_out:
        if item.kind == "message":
            note(f"The whole message is stored, but {item.why}; raise budget to send more.")
