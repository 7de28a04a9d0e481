"""The settings of one chat, and how they are read from text and checked."""

import difflib
from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta

from ctxchat.memory.core.errors import SettingsError

MIN_BUDGET = 128
MAX_TOKENS = 1_048_576
USUAL_MESSAGE_THRESHOLD = 24
EMBEDDER_WORDS = ("default", "off")


def _about(description: str, takes: str) -> Meta:
    """`takes` describes the valid values, for the error message that an invalid one gets."""
    return Meta(description=description, extra={"takes": takes})


Share = Annotated[float, Meta(ge=0, le=1)]


def _share(description: str) -> Meta:
    return _about(description, "a number from 0 to 1")


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    strategy: Annotated[str, _about("How the prompt is chosen", "a name")] = "auto"
    budget: Annotated[
        int,
        Meta(ge=MIN_BUDGET, le=MAX_TOKENS),
        _about("Most tokens in a prompt", f"a whole number from {MIN_BUDGET} to {MAX_TOKENS}"),
    ] = 2048
    max_reply: Annotated[
        int,
        Meta(ge=1, le=MAX_TOKENS),
        _about("Most tokens in a reply", f"a whole number from 1 to {MAX_TOKENS}"),
    ] = 512
    compact_after_messages: Annotated[
        Annotated[int, Meta(ge=2)] | None,
        _about("Summarise past this many verbatim messages", "a whole number from 2 up"),
    ] = None
    compact_after_tokens: Annotated[
        Annotated[int, Meta(ge=32)] | None,
        _about("Or past this many tokens of them", "a whole number from 32 up"),
    ] = None
    keep_recent: Annotated[
        int,
        Meta(ge=0),
        _about("Messages that stay verbatim when summarising", "a whole number from 0 up"),
    ] = 6
    summaries: Annotated[
        Literal["extractive", "model"],
        _about("Who writes summaries", "extractive or model"),
    ] = "extractive"
    top_k: Annotated[
        int,
        Meta(ge=0, le=1000),
        _about("Messages that `semantic` recalls", "a whole number from 0 to 1000"),
    ] = 2
    embedder: Annotated[
        str,
        Meta(min_length=1),
        _about("default, off, a folder or a hub name", "default, off, a folder or a hub name"),
    ] = "default"
    system: Annotated[str, _about("System text", "text")] = "You are a helpful assistant."
    temperature: Annotated[
        float,
        Meta(ge=0, le=2),
        _about("Randomness; 0 always takes the likeliest token", "a number from 0 to 2"),
    ] = 0.7
    top_p: Annotated[
        float,
        Meta(gt=0, le=1),
        _about("Share of likely tokens to sample from", "a number above 0, up to 1"),
    ] = 0.95
    repeat_penalty: Annotated[
        float,
        Meta(ge=1, le=2),
        _about("Discourages repetition; 1 is off", "a number from 1 to 2"),
    ] = 1.1
    seed: Annotated[
        Annotated[int, Meta(ge=0, lt=2**31)] | None,
        _about("Makes replies repeatable; unset is random", "a whole number from 0 to 2147483647"),
    ] = None
    tier_recency: Annotated[Share, _share("Tier score: the weight of recency")] = 0.4
    tier_dependency: Annotated[Share, _share("Of what open work hangs on a card")] = 0.25
    tier_stability: Annotated[Share, _share("Of how long its facts have stood")] = 0.1
    tier_frequency: Annotated[Share, _share("Of how often it is used")] = 0.1
    tier_evidence: Annotated[Share, _share("Of how well it is attested")] = 0.15
    tier_sensitivity: Annotated[Share, _share("The penalty for a secret")] = 0.2
    tier_feedback: Annotated[Share, _share("The weight of your feedback")] = 0.4
    working_cutoff: Annotated[Share, _share("The least score in working memory")] = 0.52
    task_cutoff: Annotated[Share, _share("The least in task memory")] = 0.33
    recall_similarity: Annotated[Share, _share("Card recall: the weight of similarity")] = 0.5
    recall_entity: Annotated[Share, _share("Of shared entities")] = 0.2
    recall_stage: Annotated[Share, _share("Of the same stage")] = 0.05
    recall_action: Annotated[Share, _share("Of a related open action")] = 0.15
    recall_time: Annotated[Share, _share("Of recency, or of a day that is named")] = 0.1
    min_retention: Annotated[Share, _share("Repair a card that keeps fewer facts")] = 0.9
    min_coverage: Annotated[Share, _share("Or fewer open actions")] = 1.0

    @property
    def message_threshold(self) -> int:
        return self.compact_after_messages or USUAL_MESSAGE_THRESHOLD

    @property
    def token_threshold(self) -> int:
        return self.compact_after_tokens or self.budget // 2

    def fitted_to_context(self, context: int) -> "Settings":
        """Return these settings, with the budget lowered until prompt and reply fit the context."""
        room = context - self.max_reply
        if room < MIN_BUDGET:
            raise SettingsError(
                f"max_reply={self.max_reply} leaves no room for a prompt in this model's "
                f"{context:,}-token context; lower it"
            )
        if self.budget <= room:
            return self
        threshold = self.compact_after_tokens and min(self.compact_after_tokens, room // 2)
        return msgspec.structs.replace(self, budget=room, compact_after_tokens=threshold)


_TYPES = {field.name: field.type for field in msgspec.structs.fields(Settings)}
NAMES = tuple(_TYPES)


def describe(name: str) -> str:
    return str(get_args(_TYPES[name])[-1].description)


def parse(name: str, value: object) -> Any:
    """Return one setting's checked value, from what was typed or from what a file holds."""
    if name not in _TYPES:
        close = difflib.get_close_matches(name, NAMES, n=1)
        hint = f"did you mean {close[0]}?" if close else f"the settings are {', '.join(NAMES)}"
        raise SettingsError(f"there is no setting {name!r}; {hint}")
    given = value
    if isinstance(value, str) and name == "embedder":
        value = value.strip().lower() if value.strip().lower() in EMBEDDER_WORDS else value.strip()
    elif isinstance(value, str) and name != "system":
        value = value.strip().lower()
        value = None if value in ("", "none", "unset") else value
    try:
        return msgspec.convert(value, _TYPES[name], strict=False)
    except msgspec.ValidationError:
        takes = get_args(_TYPES[name])[-1].extra["takes"]
        raise SettingsError(f"{name} takes {takes}, not {given!r}") from None


def combine(*layers: Mapping[str, object]) -> Settings:
    """Return the checked settings from layers of overrides, of which the last one wins."""
    values = {name: parse(name, value) for layer in layers for name, value in layer.items()}
    settings = Settings(**values)
    if "keep_recent" not in values:
        # The default of keep_recent shrinks, so that a low threshold can be set by itself.
        keep = min(settings.keep_recent, settings.message_threshold // 2)
        settings = msgspec.structs.replace(settings, keep_recent=keep)
    if settings.keep_recent >= settings.message_threshold:
        raise SettingsError(
            f"keep_recent={settings.keep_recent} would leave nothing to summarise; keep it below "
            f"compact_after_messages={settings.message_threshold}"
        )
    if settings.token_threshold > settings.budget:
        raise SettingsError(
            f"compact_after_tokens={settings.token_threshold} would let messages overflow before "
            f"they are summarised; keep it within budget={settings.budget}"
        )
    if settings.task_cutoff > settings.working_cutoff:
        raise SettingsError(
            f"task_cutoff={settings.task_cutoff} would leave task memory empty; keep it within "
            f"working_cutoff={settings.working_cutoff}"
        )
    return settings
