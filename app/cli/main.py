"""The `ctxchat` command."""

import errno
import os
import sys

import click

from ctxchat.app.cli import (
    ask,
    chats,
    compare,
    completion,
    doctor,
    files,
    graph,
    keys,
    models,
    pins,
    search,
    sql,
    tiers,
    work,
)
from ctxchat.app.cli.common import Call, note, shared_options
from ctxchat.app.cli.completion import chat_names
from ctxchat.memory.core.errors import CtxchatError


@click.group(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--chat", metavar="CHAT", shell_complete=chat_names, help="Open this chat, by id or title."
)
@click.version_option(package_name="ctxchat")
@shared_options
def cli(call: Call, chat: str | None) -> None:
    """An offline chat whose memory you can see, correct and compare.

    With no command, it opens the chat screen.
    """
    if click.get_current_context().invoked_subcommand:
        if chat:
            raise click.UsageError("--chat goes after the command")
        return
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise CtxchatError("the chat screen needs a terminal; in a script, use `ctxchat ask`")
    from ctxchat.app.tui.app import ChatApp

    app = ChatApp(call.workspace, chat, call.model)
    app.run()
    sys.exit(app.return_code)


for command in (
    ask.ask,
    ask.prompt,
    ask.digest,
    chats.list_chats,
    chats.new,
    chats.rename,
    chats.rm,
    chats.settings,
    search.search,
    compare.compare,
    compare.demo,
    files.import_chats,
    files.export,
    pins.pins,
    work.record,
    work.feedback,
    work.project,
    tiers.tiers,
    tiers.actions,
    files.attach,
    sql.sql,
    graph.graph,
    graph.audit,
    models.models,
    doctor.doctor,
    keys.keys,
    completion.completion,
):
    cli.add_command(command)


def run() -> None:
    # Bytes that are not UTF-8 arrive as surrogates, which can be neither stored nor printed.
    for argument in sys.argv[1:]:
        if os.fsencode(argument).decode(errors="replace") != argument:
            sys.exit(f"ctxchat: the argument {argument!a} is not valid UTF-8; type it again")
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        sys.exit(cli.main(prog_name="ctxchat", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(2)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "ctxchat"
        remedy = f"see `{command} --help`"
        if isinstance(error, click.NoSuchOption):
            remedy = f"text that starts with a dash goes after `--`; {remedy}"
        note(f"ctxchat: {error.format_message()} ({remedy})")
        sys.exit(2)
    except (CtxchatError, click.ClickException, OSError) as error:
        is_full = isinstance(error, OSError) and error.errno == errno.ENOSPC
        note(f"ctxchat: {error}{'; free some disk space' if is_full else ''}")
        sys.exit(1)
    except click.Abort:
        note("ctxchat: stopped; what was done so far is kept")
        sys.exit(130)
