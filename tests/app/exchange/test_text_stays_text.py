import re

import networkx
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from ctxchat.app.chat.attaching import attach_file
from ctxchat.app.exchange.graph import as_graphml
from ctxchat.app.exchange.markdown import as_section
from support import add, markdown_of

MARKS = [
    *("<script>", "<img src=x onerror=y>", "<!--", "<pre>", "<?", "<![CDATA[", "</b>", "<", ">"),
    *("```", "````", "~~~", "`", "``", "\\", "\n", "\n", "\n\n", "\r", "    ", "\t", " ", "a"),
    *("- ", "> ", "1. ", "|", "\n-|-\n", "===", "[", "]", "![", "(", ")", "[a]", "[a]: "),
    *("(javascript:x)", "javascript:x", "<javascript:x>", "(&#106;avascript:x)", "(data:a)"),
]
hostile = st.lists(st.sampled_from(MARKS), max_size=14).map("".join)


def viewer(preset="commonmark"):
    parser = MarkdownIt(preset, {"html": True})
    parser.validateLink = lambda url: True
    return parser


def check_document(document, headings):
    for preset in ("commonmark", "js-default"):  # The second has tables.
        html = viewer(preset).render(document)
        assert not re.search(r'<(script|img src=x|!|\?|/b>)|(href|src)="(javascript|data):', html)
        blocks = viewer(preset).parse(document)
        assert "html_block" not in [block.type for block in blocks]
        assert re.findall(r"<h2>(Part \d|\d\. User|\d\. Assistant)</h2>", html) == headings


def code_of(text, html):
    blocks = MarkdownIt("commonmark", {"html": html}).disable("reference").parse(text)
    tokens = [token for block in blocks for token in (block, *(block.children or ()))]
    kinds = ("fence", "code_block", "code_inline")
    return [token.content.rstrip() for token in tokens if token.type in kinds]


@settings(max_examples=400)
@given(hostile, hostile)
@example("[a]: javascript:x", "[a]")
@example("a|b\n-|-\n`a|<script>`", ">" * 200 + "<script>")
def test_no_text_is_live_or_reaches_into_the_next_section(first, second):
    sections = [as_section(first), "## Part 1", as_section(second), "## Part 2"]
    check_document("\n\n".join(sections), ["Part 1", "Part 2"])


@settings(max_examples=400)
@given(hostile)
def test_code_stays_exact(text):
    whole = text.replace("\r\n", "\n").replace("\r", "\n").rstrip()
    before, after = code_of(text, html=False), code_of(as_section(text), html=True)
    assert after == before or after[0].startswith(whole)


@pytest.mark.parametrize(
    ("text", "section"),
    [
        ("Is List<String> or `List<T>` **right**?", "Is List&lt;String> or `List<T>` **right**?"),
        ("~~~~html\n<b>\n", "~~~~html\n<b>\n~~~~"),
        ("[x](javascript:y) `a[0](1)`", "[x]\\(javascript:y) `a[0](1)`"),
        ("1 < 2, [a](https://a.example) <https://b.example>\n\n    <b>", None),
        ("- a\n  ```\n  <b>\n  ```", None),
    ],
)
def test_only_what_would_be_live_is_changed(text, section):
    assert as_section(text) == (section or text)


@pytest.mark.models
def test_titles_and_pins_are_text_too(workspace, chat):
    workspace.chats.rename(chat, "<script> [a](javascript:x)")
    workspace.pins.edits.set(chat, "<img src=x onerror=y>", "a\n~~~\n<!-- b")
    workspace.pins.edits.set(chat, "later", "kept")
    add(workspace, chat, "<pre>\n~~~\nopen fence", "Last reply.")
    document = markdown_of(workspace, chat)
    check_document(document, ["1. User", "2. Assistant"])
    assert "<li>later: kept</li>" in viewer().render(document)


@given(st.text(st.characters(exclude_categories=())))
@example("A\uffffB\ufffe\ud800\x00\x85]]>")
def test_graphml_parses_for_any_text(text):
    nodes = [{"id": "a", "text": text}, {"id": "b", "text": "é 预算 😀"}]
    edges = [{"source": "a", "target": "b", "why": text}]
    graph = networkx.parse_graphml(as_graphml({"nodes": nodes, "edges": edges, "load": {}}))
    assert graph.nodes["b"]["text"] == "é 预算 😀"


UNICODE = "name,city\r\nJosé,Zürich €12 预算 😀"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("name,city,amount\r\nJosé,Zürich,€12\r\n", "cp1252"),
        ("Größe,Straße\r\n1,Müller", "cp1252"),
        ("imię,miasto\nŁukasz,Łódź\nMałgorzata,Gdańsk", "cp1250"),
        ("имя,город\nИван,Москва\nМария,Санкт-Петербург", "cp1251"),
        ("姓名,城市,金额\n张三,北京,一百元\n李四,上海,两百元", "gbk"),
        ("名前,都市\n田中さん,東京です", "cp932"),
        *((UNICODE, name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")),
        ('<meta charset="windows-1252"> é', "utf-8"),
        ("\x1b[31mred\x1b[0m ~{ab~} +AGE-", "utf-8"),
        pytest.param("a,b\n" * 60_000 + "José", "utf-8", id="an accent far from the start"),
    ],
)
def test_an_attached_file_has_exactly_its_characters(workspace, chat, tmp_path, text, encoding):
    (file := tmp_path / "a.csv").write_bytes(text.encode(encoding))
    parts = attach_file(workspace, chat, file)
    stored = "".join(part.content.partition("\n")[2] for part in parts)
    assert stored == text.replace("\r\n", "\n").rstrip()
