"""What a report's figures come to, in plain words. No strategy is favoured by name.

Names stand in backticks, since "full" and "summary" would read as ordinary words.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence

from ctxchat.app.compare.report import Report, Result
from ctxchat.app.compare.track import Check
from ctxchat.app.llm.catalogue import HOSTED_VOCABULARY


def verdict(report: Report) -> list[str]:
    """Return the conclusion, and then a sentence for each reason."""
    return [
        _conclusion(report),
        *_facts(report),
        *_answers(report),
        *_reading(report),
        *_refusals(report),
    ]


def notes(report: Report) -> list[str]:
    """Return the caveats that a reader needs in order to interpret the figures."""
    by_model = [result.name for result in report.results if result.summaries == "model"]
    caveats = [
        f"The model wrote the summaries for {_listed(by_model)}, where they passed their checks."
        if by_model
        else "Summaries are extractive: sentences picked from the chat, and not written by a model."
    ]
    if not report.has_answers:
        caveats.append(
            "No answers were asked of the model. A fact in the prompt can still be missed."
        )
    if any(probe.kind == "suggested" for probe in report.probes):
        caveats.append(
            "Questions that were suggested from pins favour the strategies that use pins."
        )
    name = HOSTED_VOCABULARY.name
    caveats.append(
        f"Billed tokens are an estimate from characters; `ctxchat models pull {name}` counts them."
        if report.is_estimate
        else f"Billed tokens are counted with tiktoken's {name}."
    )
    example = "an example; set yours with --price" if report.given_price is None else "as set"
    return [
        *caveats,
        f"The price is {money(report.price)} for a million prompt tokens ({example}).",
    ]


def outcome(checks: Mapping[str, Check]) -> str:
    """Sum up one probe in a sentence, given its check under each contender's name."""
    had = [name for name, check in checks.items() if check.in_prompt]
    lacked = [name for name in checks if name not in had]
    if not had:
        return "No strategy gave the model this fact."
    if not lacked:
        return "Every strategy gave the model this fact."
    return f"The model was given this fact by {_listed(had)}, but not by {_listed(lacked)}."


def _listed(names: Sequence[str]) -> str:
    *others, last = (f"`{name}`" for name in names)
    return f"{', '.join(others)} and {last}" if others else last


def money(dollars: float) -> str:
    if 0 < dollars < 0.0001:
        return "under $0.0001"
    return f"${dollars:,.2f}" if dollars >= 0.1 or not dollars else f"${dollars:.4f}"


def _conclusion(report: Report) -> str:
    complete = [result for result in report.results if result.is_complete]
    if not complete:
        return "No strategy here could send every turn of this chat."
    if len(report.results) == 1:
        return f"Only {_names(complete)} was replayed, so there is nothing to compare it with."
    if len(complete) == 1:
        return f"Only {_names(complete)} could send every turn of this chat."
    whole = [result for result in complete if result.sends_all]
    if sum(result.kept == len(report.probes) for result in whole) > 1:
        return f"This chat is still short enough to send whole, as {_names(whole)} do."
    if not report.probes:
        return "There were no facts to check, so this compares the size of the prompts alone."
    if not any(result.kept for result in complete):
        return "No strategy kept any of the facts that were checked."
    best = _best(complete, lambda r: (r.kept, r.answered if report.has_answers else 0))
    if len(best) == 1:
        return f"For this chat, {_names(best)} did best."
    leanest = _best(best, lambda result: (-result.total.evaluated,))
    cheaper = f"; {_names(leanest)} needed the least reading" if len(leanest) < len(best) else ""
    return f"For this chat, {_names(best)} did equally well{cheaper}."


def _facts(report: Report) -> Iterator[str]:
    if report.probes:
        counts = _counts(report, lambda result: result.kept)
        yield f"Needed facts that the model was given: {counts}."


def _answers(report: Report) -> Iterator[str]:
    if report.has_answers:
        yield f"Needed facts in its answers: {_counts(report, lambda result: result.answered)}."


def _reading(report: Report) -> Iterator[str]:
    complete = sorted((r for r in report.results if r.is_complete), key=lambda r: r.total.evaluated)
    if complete and (ratio := complete[-1].total.evaluated / complete[0].total.evaluated) >= 1.2:
        yield (
            f"The model had {ratio:.1f} times as much to read anew under `{complete[-1].name}` as "
            f"under `{complete[0].name}`, and reading is what a person waits for."
        )


def _refusals(report: Report) -> Iterator[str]:
    for result in report.results:
        if not result.is_complete:
            refused, first = result.sizes.count(None), result.sizes.index(None) + 1
            yield (
                f"With `{result.name}`, {refused:,} of the {len(result.sizes):,} turns could not "
                f"be sent, the first at turn {first:,}."
            )


def _counts(report: Report, count: Callable[[Result], int]) -> str:
    """Group the contenders by a count, as in "4 of 5 with auto; 1 with summary and window"."""
    parts: list[str] = []
    for number in sorted(set(map(count, report.results)), reverse=True):
        names = _names([result for result in report.results if count(result) == number])
        share = f"{number}" if parts else f"{number} of {len(report.probes)}"
        parts.append(f"{share} with {names}")
    return "; ".join(parts)


def _best(results: Sequence[Result], score: Callable[[Result], tuple[int, ...]]) -> list[Result]:
    top = max(map(score, results))
    return [result for result in results if score(result) == top]


def _names(results: Sequence[Result]) -> str:
    return _listed([result.name for result in results])
