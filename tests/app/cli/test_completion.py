from support import run


def completions(line):
    place = {"COMP_WORDS": line.replace(" ", "\n"), "COMP_CWORD": str(line.count(" "))}
    offered = run(_CTXCHAT_COMPLETE="bash_complete", **place).stdout
    return [line.removeprefix("plain,") for line in offered.splitlines()]


def test_the_shell_completes_chats_and_settings(workspace):
    workspace.chats.create("Kyoto")
    workspace.chats.create("kyoto $(date)")
    assert completions("ctxchat pins list ky") == [r"kyoto\ \$\(date\)", "Kyoto"]
    assert completions("ctxchat ask --set bud") == ["budget="]
    assert completions("ctxchat --set strategy = ti") == ["tiered"]
    assert "_CTXCHAT_COMPLETE=zsh_complete" in run("completion", "zsh").stdout
