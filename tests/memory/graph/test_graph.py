import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxchat.memory.core.errors import CancelledError
from ctxchat.memory.core.progress import Progress
from ctxchat.memory.graph import online
from ctxchat.memory.graph.bottleneck import Bottleneck
from ctxchat.memory.graph.graph import Edge, Graph, Node, Step
from ctxchat.memory.graph.independence import direct_dependencies, residuals
from ctxchat.memory.graph.linker import Linker
from ctxchat.memory.graph.online import Graphs
from support import LINES, add, chatter, fence, interleave


def graph_of(assistant, chat, graphs=None, **options):
    view = assistant.view(chat, **options)
    return graphs.update(view.graph_source) if graphs else view.graph


@pytest.mark.parametrize("embedder", ["default", "off"])
def test_a_follow_up_depends_most_on_its_own_line(assistant, workspace, chat, embedder):
    workspace.change_settings(chat, {"embedder": embedder})
    interleave(workspace, chat)
    graph = graph_of(assistant, chat)
    assert {node.kind for node in graph.nodes.values()} == {"intent", "anchor", "entity"}
    for index, step in list(enumerate(graph.steps))[len(LINES) :]:
        into = [edge for edge in graph.edges if edge.target == step.intent.id]
        strongest = max(into, key=lambda edge: edge.weight)
        assert graph.index[strongest.source] % len(LINES) == index % len(LINES)


def test_an_indirect_cause_is_independent_given_the_direct_one():
    noise = np.random.default_rng(0).normal(size=(4, 800)).astype(np.float32)
    first, unrelated = noise[:2]
    second = first + noise[2]
    rows = residuals(np.array([first, second, unrelated, second + noise[3]]), np.zeros(800))
    assert rows[0] @ rows[3] > 0.5
    assert direct_dependencies(rows[3], rows[:3]) == [1]


def ladder(length):
    """Each intent depends on the two before it, so the counts of paths grow as Fibonacci's do."""
    return Graph(
        [
            Step(n, n, n, [Node(f"{n}", "intent", n, "")], edges, [])
            for n in range(length)
            for edges in [[Edge(f"{m}", f"{n}", 1, "") for m in (n - 1, n - 2) if m >= 0]]
        ]
    )


def test_importance_counts_paths_without_overflow():
    assert ladder(4).importance == {"0": 1, "1": 3 / 6, "2": 1 / 6, "3": 0}
    importance = ladder(3000).importance
    assert (importance["0"], round(importance["1"], 3)) == (1, 0.618)


def bottleneck(need, costs, room, tells=None, requires=None):
    size = len(need)
    tells = np.eye(size) if tells is None else np.array(tells, float)
    arrays = (np.array(need, float), tells, np.full(size, 0.02), np.array(costs, float))
    return Bottleneck(*arrays, requires or list(range(size)), room)


def test_the_bottleneck_drops_what_is_redundant_unneeded_or_too_dear():
    twins = [[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    roomy = bottleneck([1, 1, 0.1, 0.9], [10, 12, 1, 10], 100, twins)
    assert roomy.kept_nodes(roomy.keep_probabilities()) == {0, 3}
    tight = bottleneck([1, 0.9, 0.9], [100, 50, 50], 100)
    assert tight.kept_nodes(tight.keep_probabilities()) == {1, 2}


@given(st.lists(st.tuples(st.floats(0, 1), st.integers(1, 99)), max_size=12), st.integers(0, 300))
def test_a_rounded_subgraph_fits_and_has_what_its_nodes_require(nodes, room):
    need, costs = ([node[part] for node in nodes] for part in (0, 1))
    problem = bottleneck(need, costs, room, requires=[n - n % 2 for n in range(len(nodes))])
    kept = problem.kept_nodes(problem.keep_probabilities())
    assert sum(costs[node] for node in kept) <= room
    assert {problem.requires[node] for node in kept} <= kept


TEXTS = [*(text for line in LINES for pair in line for text in pair), "My budget is $500.", "OK"]


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(st.sampled_from(["user", "assistant", "tool"]), st.sampled_from(TEXTS)),
        max_size=14,
    )
)
def test_grown_turn_by_turn_it_is_the_graph_of_an_import_and_points_forward(assistant, messages):
    workspace, graphs = assistant.workspace, []
    for is_live in (True, False):
        chat, parent = workspace.chats.create(settings={"embedder": "off"}).id, None
        for role, text in messages:
            parent = workspace.log.append(chat, parent, role, text)
            if is_live:
                graph_of(assistant, chat)
        graphs.append(graph_of(assistant, chat))
    live, imported = graphs
    assert (live.nodes, live.edges) == (imported.nodes, imported.edges)
    order = list(live.nodes)
    for edge in live.edges:
        assert order.index(edge.source) < order.index(edge.target)
        assert live.nodes[edge.source].message <= live.nodes[edge.target].message


def test_after_an_interruption_it_is_read_back_and_nothing_is_skipped(
    assistant, workspace, chat, monkeypatch
):
    workspace.change_settings(chat, {"embedder": "off"})
    add(workspace, chat, *chatter(online.BATCH + 5))
    progress = Progress(lambda what, done, _: "graph" in what and progress.cancel())
    with pytest.raises(CancelledError):
        graph_of(assistant, chat, progress=progress)
    linked, original = [], Linker.add
    monkeypatch.setattr(Linker, "add", lambda *given: linked.append(1) or original(*given))
    graph = graph_of(assistant, chat, Graphs())
    assert (len(linked), len(graph.steps)) == (5, online.BATCH + 5)
    assert graph_of(assistant, chat, Graphs()).edges == graph.edges
    assert len(linked) == 5


def test_it_follows_the_branch_and_goes_with_its_chat(assistant, workspace, chat):
    reply = add(workspace, chat, "Who?", fence("SELECT a FROM left_behind"))
    assert "entity:left_behind" in graph_of(assistant, chat).nodes
    workspace.log.rewrite(chat, reply, fence("SELECT a FROM kept"))
    assert list(graph_of(assistant, chat).nodes) == ["intent:1", "anchor:2", "entity:kept"]
    workspace.delete(chat)
    assert not workspace.db.rows("SELECT * FROM graph_nodes")
