"""A model's thinking is never its answer, whichever markers it uses."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxchat.memory.core.thinking import MARKERS, split_thinking
from support import run, run_json
from tiny_gguf import END, TEMPLATE, write_reciting

ANALYSIS, FINAL = "<|channel|>analysis<|message|>", "<|channel|>final<|message|>"
NEXT = "<|end|><|start|>assistant"


@pytest.mark.parametrize(
    ("reply", "thinking", "answer"),
    [
        ("<think>\nhm\n</think>\n\nYes.", "hm", "Yes."),
        ("<think>hm", "hm", ""),
        ("hm</think>Yes.", "hm", "Yes."),
        ("A <think>hm</think>B", "hm", "A B"),
        ("[THINK]hm[/THINK]Yes.", "hm", "Yes."),
        ("<seed:think>hm</seed:think>Yes.", "hm", "Yes."),
        ("<|channel>thought\nhm<channel|>Yes.", "hm", "Yes."),
        (f"{ANALYSIS}hm{NEXT}{FINAL}Yes.", "hm", "Yes."),
        (f"{ANALYSIS}hm", "hm", ""),
        (f"{FINAL}Yes.", "", "Yes."),
        ("<think>a ` b</think>Use `x`.", "a ` b", "Use `x`."),
        ("<think>```py</think>```\nx\n```", "```py", "```\nx\n```"),
        ("<think>I say `</think>`.</think>Yes.", "I say `</think>`.", "Yes."),
        ("<think>Is it `f`</think>`f` it is.", "Is it `f`", "`f` it is."),
        ("<think>```\nx\n```</think>```\nx\n```", "```\nx\n```", "```\nx\n```"),
        ("<thinking>hm</thinking>Yes.", "hm", "Yes."),
    ],
)
def test_thinking_is_told_from_the_answer(reply, thinking, answer):
    assert split_thinking(reply)[:2] == (thinking, answer)


@pytest.mark.parametrize(
    "reply",
    [
        "Close it with `</think>`.",
        "```\n<think>a</think>\n```",
        "It writes <think> and goes on.",
        "Ask for <thinking>the steps</thinking> and then the result.",
        "Your XML lacks a </thought> on line 3.",
    ],
)
def test_a_marker_that_is_only_talked_about_stays_in_the_answer(reply):
    assert split_thinking(reply)[:2] == ("", reply)


@given(st.sampled_from(MARKERS), st.text("a`~ \n<[", max_size=20), st.text("a`~ \n", max_size=20))
def test_no_thought_can_swallow_its_answer(markers, thought, answer):
    reply = f"{markers.opener}{thought}{markers.closer}Yes{answer}"
    assert split_thinking(reply).answer == f"Yes{answer}"


def test_thinking_in_control_tokens_stays_out_of_the_output_and_the_next_prompt(tmp_path):
    model = write_reciting(tmp_path / "m.gguf", ["\n", "[THINK]", *"qz", "[/THINK]", *"Ok", END])
    assert run("ask", "--model", model, "Hi").stdout == "Ok\n"
    first = run_json("ask", "--model", model, "Hi")
    assert (first["reply"], first["thinking"]) == ("Ok", "qz")
    assert "qz" not in run("prompt", "--model", model, first["chat"], "And?").stdout


@pytest.mark.parametrize(
    ("opened", "thought"),
    [
        ("", ["\n", "<think>", *"qzq"]),
        ("<think>\n", ["\n", *"qzq"]),
        ("<think>\n", ["\n", *"qz", END]),
    ],
    ids=["without end", "opened by the template", "and then stops"],
)
def test_a_model_that_only_thinks_is_made_to_answer(tmp_path, opened, thought):
    template = TEMPLATE.replace("assistant\n", f"assistant\n{opened}")
    model = write_reciting(
        tmp_path / "m.gguf", thought, ["</think>", *"Ok", END], template=template
    )
    reply = run_json("ask", "--model", model, "--set", "max_reply=40", "Hi")
    assert (reply["reply"], reply["status"]) == ("Ok", "complete")
    assert reply["thinking"].startswith("qz")
