"""`keys`."""

import json

import click

from ctxchat.app.cli.common import Call, shared_options


@click.command()
@shared_options
def keys(call: Call) -> None:
    """List the screen's keys, in the form of keys.toml."""
    # Importing this here keeps Textual out of start-up.
    from ctxchat.app.tui.keymap import groups, keys_of, load_keymap

    keymap = load_keymap()
    data = []
    sections: dict[str, list[str]] = {}
    for binding in (binding for group in groups() for binding in group.bindings):
        section, command = str(binding.id).split(".")
        bound, does = keys_of(binding, keymap), binding.tooltip or binding.description
        data.append({"group": section, "command": command, "keys": bound, "does": does})
        lines = sections.setdefault(section, [f"[{section}]"])
        lines.append(f"{command} = {json.dumps(bound)}  # {does}")
    call.result(data, "\n\n".join("\n".join(lines) for lines in sections.values()))
