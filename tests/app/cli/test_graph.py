import networkx
import pytest

from support import add, chatter, interleave, run, run_json

pytestmark = pytest.mark.models


def test_the_graph_as_json_and_graphml(workspace, chat):
    interleave(workspace, chat)
    add(workspace, chat, "What of <b> & \x1b[31m?", "Nothing.")
    arguments = ("graph", chat, "back to query #2", "--set", "embedder=off")
    data = run_json(*arguments)
    assert data["load"]["counted_by"] == "tokenizer"
    kept = [n["message"] for n in data["nodes"] if (n["kind"], n["fate"]) == ("anchor", "kept")]
    assert kept == [2, 8, 14]
    graph = networkx.parse_graphml(run(*arguments, "--format", "graphml").stdout)
    assert networkx.is_directed_acyclic_graph(graph)
    assert set(graph.edges) == {(edge["source"], edge["target"]) for edge in data["edges"]}
    assert graph.nodes["intent:19"]["text"].startswith("What of <b> & ")


def test_without_a_model_tokens_are_estimated_and_labelled(workspace, chat, empty_machine):
    interleave(workspace, chat)
    data = run_json("graph", chat, "--consolidate", CTXCHAT_MODEL="")
    assert data["load"]["counted_by"] == "characters"
    assert "theme:1" in [node["id"] for node in data["nodes"]]


def test_audit_lists_what_digest_compressed_once(workspace, chat):
    workspace.change_settings(chat, {"strategy": "pinned", "embedder": "off"})
    add(workspace, chat, *chatter(20))
    assert run_json("audit", chat) == []
    for _ in range(2):
        run("digest", chat)
    entries = run_json("audit", chat)
    assert [entry["kind"] for entry in entries] == ["summary", "prompt"]
    assert entries[0]["ratio"] == entries[0]["after"] / entries[0]["before"]
    assert "extract: done" in run("audit", chat).stdout
