"""Runs a comparison to its end, and prints it."""

from pathlib import Path

from ctxchat.app.cli.common import Call, ProgressLine, note, table
from ctxchat.app.compare.contenders import distinct, every_strategy, read_contenders
from ctxchat.app.compare.recording import Recording
from ctxchat.app.compare.report import Report, Result, make_report
from ctxchat.app.compare.track import Check, tracks_for
from ctxchat.app.compare.verdict import money, notes, verdict
from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.language.text import shorten


def print_comparison(
    call: Call,
    recording: Recording,
    strategies: str | None,
    html: Path | None,
    answers: bool,
    price: float | None,
) -> None:
    if html and not html.parent.is_dir():  # Fail now, since the replay can take minutes.
        raise CtxchatError(f"there is no folder {html.parent}; make it, or give --html another")
    contenders = distinct([*every_strategy(), *recording.contenders])
    if strategies is not None:
        contenders = read_contenders(strategies)
    tracks = tracks_for(recording, contenders, call.assistant)
    price = call.workspace.config.price if price is None else price
    with ProgressLine() as progress:
        report = make_report(tracks, call.assistant.name, price, progress, answers=answers)
    data = report.as_json() | {"verdict": verdict(report), "notes": notes(report)}
    call.result(data, _as_text(report))
    if html:
        from ctxchat.app.compare.page import as_page

        html.write_text(as_page(report), encoding="utf-8")
        note(f"Wrote {html}")


def _as_text(report: Report) -> str:
    rows = [_figures(report, result) for result in report.results]
    parts = [table([list(rows[0]), *(list(row.values()) for row in rows)])]
    if report.probes:
        heading = "FACT IN THE PROMPT" + (" / IN THE ANSWER" if report.has_answers else "")
        matrix = [
            [shorten(probe.fact, 36), *(_marks(result.checks[n]) for result in report.results)]
            for n, probe in enumerate(report.probes)
        ]
        parts.append(table([[heading, *(result.name for result in report.results)], *matrix]))
    refusals = [f"{r.name}: {r.refusal}." for r in report.results if r.refusal]
    return "\n\n".join([*parts, "\n".join(verdict(report)), "\n".join(refusals + notes(report))])


def _figures(report: Report, result: Result) -> dict[str, str]:
    asked = len(report.probes)
    return {
        "STRATEGY": result.name,
        "FACTS KEPT": f"{result.kept} of {asked}",
        **({"ANSWERED": f"{result.answered} of {asked}"} if report.has_answers else {}),
        "TURNS SENT": f"{len(result.sent):,} of {len(result.sizes):,}",
        "MEAN PROMPT": f"{result.mean_tokens:,}",
        "EVALUATED ANEW": f"{result.total.evaluated:,}",
        "COST, ESTIMATED" if report.is_estimate else "COST": money(
            report.cost(result.total.billed)
        ),
    }


def _marks(check: Check) -> str:
    outcomes = (check.in_prompt, check.in_answer)
    return " / ".join("yes" if has_fact else "no" for has_fact in outcomes if has_fact is not None)
