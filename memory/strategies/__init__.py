"""The strategies. Each is one file with `choose(view) -> Selection`, listed here."""

from collections.abc import Callable

from ctxchat.memory.assembly.assembler import assemble
from ctxchat.memory.assembly.selection import Selection
from ctxchat.memory.core.errors import SettingsError
from ctxchat.memory.core.prompt import Prompt
from ctxchat.memory.strategies import auto, causal, full, pinned, semantic, summary, tiered, window
from ctxchat.memory.view import View

Strategy = Callable[[View], Selection]

STRATEGIES: dict[str, Strategy] = {
    "auto": auto.choose,
    "pinned": pinned.choose,
    "semantic": semantic.choose,
    "tiered": tiered.choose,
    "causal": causal.choose,
    "summary": summary.choose,
    "window": window.choose,
    "full": full.choose,
}


def strategy_named(name: str) -> Strategy:
    if name not in STRATEGIES:
        raise SettingsError(f"there is no strategy {name!r}; choose from {', '.join(STRATEGIES)}")
    return STRATEGIES[name]


def select(view: View) -> Selection:
    return strategy_named(view.settings.strategy)(view)


def build_prompt(view: View) -> Prompt:
    return assemble(select(view), view.tokenizer, view.settings)
