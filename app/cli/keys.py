"""`keys`."""

import json
from itertools import groupby

import click

from ctxchat.app.cli.common import Call, shared_options


@click.command()
@shared_options
def keys(call: Call) -> None:
    """List the screen's keys, in the form of keys.toml."""
    from ctxchat.app.tui.keymap import (
        groups,
        keys_of,
        load_keymap,
    )  # Keeps Textual out of start-up.

    keymap = load_keymap()
    rows = [
        (
            *str(binding.id).split("."),
            keys_of(binding, keymap),
            binding.tooltip or binding.description,
        )
        for group in groups()
        for binding in group.bindings
    ]
    tables = [
        "\n".join(
            [
                f"[{group}]",
                *(f"{name} = {json.dumps(keys)}  # {does}" for _, name, keys, does in own),
            ]
        )
        for group, own in groupby(rows, key=lambda row: row[0])
    ]
    data = [dict(zip(("group", "command", "keys", "does"), row, strict=True)) for row in rows]
    call.result(data, "\n\n".join(tables))
