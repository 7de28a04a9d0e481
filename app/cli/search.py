"""`search`."""

import click

from ctxchat.app.cli.common import Call, ProgressLine, note, records, shared_options
from ctxchat.app.cli.completion import chat_names
from ctxchat.memory.language.text import shorten


@click.command()
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@click.option("--chat", metavar="CHAT", shell_complete=chat_names, help="Search this chat alone.")
@click.option("--limit", type=click.IntRange(1, 1000), default=20, help="Most results; 20.")
@click.option(
    "--meaning/--no-meaning",
    default=None,
    help="Search by meaning too, which loads the embedder. Unless told, it does so only if no "
    "message has every word.",
)
@shared_options
def search(
    call: Call, words: tuple[str, ...], chat: str | None, limit: int, meaning: bool | None
) -> None:
    """Find messages in all chats."""
    # Importing these here keeps NumPy out of every other command's start-up.
    from ctxchat.memory.search import all_chats
    from ctxchat.memory.search.embeddings import Embeddings

    workspace, text = call.workspace, " ".join(words)
    chat = None if chat is None else workspace.chats.get(chat).id
    results = all_chats.search(workspace.db, text, limit, chat=chat)
    if meaning or (meaning is None and not results.exact_count and workspace.chats.all()):
        name = workspace.settings(chat).embedder
        with ProgressLine() as progress:
            if embedder := workspace.embedders(name):
                embeddings = Embeddings(workspace.db, embedder, by_segment=True)
                results = all_chats.search(workspace.db, text, limit, embeddings, chat, progress)
            elif name == "default":
                note("Searched by keyword only; `ctxchat models pull embedder` adds meaning.")
    if results.unembedded:
        note(
            f"{results.unembedded:,} messages were searched by keyword only; see `ctxchat digest`."
        )
    if not results.results:
        note("Nothing was found.")
    data, rows = [], []
    for result in results.results:
        message = result.message
        is_active = workspace.log.leads_to(message, result.chat.head)
        data.append(
            {
                "chat": result.chat.id,
                "title": result.chat.name,
                "message": message.position,
                "active_branch": is_active,
                "role": message.role,
                "created_at": message.created_at,
                "text": message.text,
                "why": result.why,
            }
        )
        rows.append(
            {
                "chat": result.chat.id,
                "title": shorten(result.chat.name, 20),
                "message": f"#{message.position}{'' if is_active else ', other branch'}",
                "match": result.why,
                "text": result.snippet,
            }
        )
    call.result(data, records(rows))
