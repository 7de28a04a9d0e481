"""Writes a replay out for others to see, with secrets masked."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ctxchat.app.compare.facts import normalised
from ctxchat.app.compare.page import as_page
from ctxchat.app.compare.recording import Recording, Step
from ctxchat.app.compare.report import make_report
from ctxchat.app.compare.scenario import SETTINGS
from ctxchat.app.compare.script import as_entry
from ctxchat.app.compare.track import Track
from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.pin import normalise_key
from ctxchat.memory.core.progress import Progress
from ctxchat.memory.language.secrets.masking import KnownSecrets

HEADING = """\
# A ctxchat scenario. Play it with: ctxchat demo FILE
# Put "caption: ..." before a user: or probe: line to stop there and say something.
"""
Line = tuple[str, str]


def save_comparison(
    path: Path, tracks: Sequence[Track], model: str, price: float | None, progress: Progress
) -> None:
    """Save a web page or a scenario, depending on the file's extension.

    If the model has answered any probe, it is asked the others too, so that the page has them all.
    """
    if path.suffix.lower() in (".html", ".htm"):
        answers = any(step.fact for track in tracks for step in track.answers)
        text = as_page(make_report(tracks, model, price, progress, answers=answers))
    else:
        text = as_scenario(tracks[0].recording, progress) + "\n"
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise CtxchatError(f"cannot write {path}: {error.strerror}; choose another") from None


def as_scenario(recording: Recording, progress: Progress) -> str:
    secrets = recording.secrets()
    head = [("title", recording.title), ("about", recording.about)]
    head.append(("strategies", ", ".join(contender.name for contender in recording.contenders)))
    lines = [as_entry(name, secrets.mask(text)) for name, text in head if text]
    for name, value in recording.settings.items():
        if name in SETTINGS and value is not None and (name, value) != ("summaries", "extractive"):
            text = secrets.mask(str(value)) if name == "system" else str(value)
            lines.append(as_entry(name, text))
    for name, text in _body(recording, secrets, progress):
        gap = "\n" if name in ("user", "probe") else ""
        lines.append(gap + as_entry(name, text if name == "date" else secrets.mask(text)))
    return HEADING + "\n".join(lines)


def _body(recording: Recording, secrets: KnownSecrets, progress: Progress) -> Iterator[Line]:
    """Yield the scenario's messages, dates, pin edits, captions and probes, as (name, text)."""
    end = recording.steps[-1]
    probes = [p for p in recording.probes(end, progress) if p.kind == "written"]
    steps_by_position: dict[int, list[Step]] = {}
    for step in (*recording.steps[:-1], *probes, end):
        steps_by_position.setdefault(step.messages_before, []).append(step)
    day, shown = None, [normalised(secrets.mask(str(recording.settings.get("system", ""))))]
    for known, message in enumerate([*recording.history, None]):
        for name, text in _pin_edits(recording, known, progress):
            shown.append(normalised(secrets.mask(text)))
            yield name, text
        for step in steps_by_position.get(known, ()):
            if step.caption:
                yield "caption", step.caption
            # No strategy could pass a probe whose fact is masked, so such a probe is left out.
            is_unmasked = step.fact and secrets.mask(step.fact) == step.fact
            if is_unmasked and any(normalised(step.fact) in text for text in shown):
                yield from (("probe", step.message), ("fact", step.fact))
        if message and message.text.strip():
            if message.day != day:
                day = message.day
                yield "date", str(day)
            shown.append(normalised(secrets.mask(message.text)))
            yield message.role, message.text


def _pin_edits(recording: Recording, known: int, progress: Progress) -> Iterator[Line]:
    """Yield the pins that were set or removed by hand right after the first `known` messages."""
    if known not in recording.edits:
        return
    history, pins = recording.history[:known], recording.pins
    before = pins.dictionary(recording.chat, history, progress, history[-1]).pins if history else ()
    after = pins.dictionary(recording.chat, history, progress, recording.message_after(known)).pins
    keys = {normalise_key(pin.key) for pin in after}
    yield from (("unpin", pin.key) for pin in before if normalise_key(pin.key) not in keys)
    yield from (("pin", f"{p.key} = {p.full_value}") for p in after if p not in before)
