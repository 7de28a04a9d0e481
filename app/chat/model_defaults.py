"""The defaults of the settings that should follow the model and the machine."""

from ctxchat.memory.core.settings import MIN_BUDGET

ON_A_CPU = {"budget": 4096, "max_reply": 1024}
"""A CPU writes more slowly the longer the prompt is, and takes minutes to read a long one anew."""
ON_A_GPU = {"budget": 16_384, "max_reply": 4096}


def model_defaults(context: int, *, on_gpu: bool) -> dict[str, int]:
    """Return `budget` and `max_reply` for a model that can hold `context` tokens."""
    most = ON_A_GPU if on_gpu else ON_A_CPU
    max_reply = max(min(most["max_reply"], context // 4), 1)
    budget = max(min(most["budget"], context - max_reply), MIN_BUDGET)
    return {"budget": budget, "max_reply": max_reply}
