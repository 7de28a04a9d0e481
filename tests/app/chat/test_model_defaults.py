import pytest

from ctxchat.app.chat.model_defaults import model_defaults


@pytest.mark.parametrize(
    ("context", "on_gpu", "budget", "max_reply"),
    [
        (512, False, 384, 128),
        (4096, True, 3072, 1024),
        (8192, False, 4096, 1024),
        (8192, True, 6144, 2048),
        (131_072, False, 4096, 1024),
        (131_072, True, 16_384, 4096),
    ],
)
def test_the_defaults_suit_the_context_and_the_machine(context, on_gpu, budget, max_reply):
    assert model_defaults(context, on_gpu=on_gpu) == {"budget": budget, "max_reply": max_reply}


def test_what_is_set_wins_and_stays_valid_under_another_model(workspace, chat):
    workspace.model_defaults = model_defaults(131_072, on_gpu=True)
    workspace.change_settings(chat, {"max_reply": 200, "compact_after_tokens": 9000})
    assert (workspace.settings(chat).budget, workspace.settings(chat).max_reply) == (16_384, 200)
    workspace.model_defaults = {}
    assert workspace.settings(chat).budget == 9000
