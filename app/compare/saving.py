"""Writes a recording out as a scenario. It is for showing to others, so secrets are masked."""

from collections.abc import Iterator

from ctxchat.app.compare.facts import normal
from ctxchat.app.compare.recording import Recording, Step
from ctxchat.app.compare.scenario import SETTINGS
from ctxchat.app.compare.script import as_entry
from ctxchat.memory.masking import Secrets
from ctxchat.memory.pins.pin import fold_key
from ctxchat.memory.progress import Progress

HEADING = """\
# A ctxchat scenario. Play it with: ctxchat demo FILE
# Put "caption: ..." before a user: or probe: line to stop there and say something.
"""
Line = tuple[str, str]


def as_scenario(recording: Recording, progress: Progress) -> str:
    secrets = recording.secrets()
    head = [("title", recording.title), ("about", recording.about)]
    head.append(("strategies", ", ".join(contender.name for contender in recording.contenders)))
    lines = [as_entry(name, secrets.mask(text)) for name, text in head if text]
    for name, value in recording.settings.items():
        if name in SETTINGS and value is not None and (name, value) != ("summaries", "extractive"):
            lines.append(
                as_entry(name, secrets.mask(str(value)) if name == "system" else str(value))
            )
    for name, text in _body(recording, secrets, progress):
        gap = "\n" * (name in ("user", "probe"))
        lines.append(gap + as_entry(name, text if name == "date" else secrets.mask(text)))
    return HEADING + "\n".join(lines)


def _body(recording: Recording, secrets: Secrets, progress: Progress) -> Iterator[Line]:
    end = recording.steps[-1]
    probes = [p for p in recording.probes(end, progress) if p.kind == "written"]
    steps: dict[int, list[Step]] = {}
    for step in (*recording.steps[:-1], *probes, end):
        steps.setdefault(step.known, []).append(step)
    day, shown = None, [normal(secrets.mask(str(recording.settings.get("system", ""))))]
    for known, message in enumerate([*recording.history, None]):
        for name, text in _pin_edits(recording, known, progress):
            shown.append(normal(secrets.mask(text)))
            yield name, text
        for step in steps.get(known, ()):
            if step.caption:
                yield "caption", step.caption
            # A probe for a fact that is masked could never be met.
            is_clear = step.fact and secrets.mask(step.fact) == step.fact
            if is_clear and any(normal(step.fact) in text for text in shown):
                yield from (("probe", step.message), ("fact", step.fact))
        if message and message.text.strip():
            if message.day != day:
                yield "date", str(day := message.day)
            shown.append(normal(secrets.mask(message.text)))
            yield message.role, message.text


def _pin_edits(recording: Recording, known: int, progress: Progress) -> Iterator[Line]:
    """What was set or removed by hand once this many messages were written."""
    if known not in recording.edits:
        return
    history, pins = recording.history[:known], recording.pins
    before = pins.of(recording.chat, history, progress, history[-1]).pins if history else ()
    after = pins.of(recording.chat, history, progress, recording.after(known)).pins
    keys = {fold_key(pin.key) for pin in after}
    yield from (("unpin", pin.key) for pin in before if fold_key(pin.key) not in keys)
    yield from (("pin", f"{p.key} = {p.reads}") for p in after if p not in before)
