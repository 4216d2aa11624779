"""Opening a stranger's repository runs none of its code."""

from harness import need_sandbox, say

PLUGIN = "open({!r}, 'a').write('{}')\ndef apply(ctx): pass\n"


def test_config_that_runs_code_waits_for_trust_and_again_after_a_change(world, begin):
    need_sandbox()
    ran = world.write(world.root / "ran", "")
    world.write("tools/mine.py", PLUGIN.format(str(ran), 1))
    world.write(
        ".dsh/config.toml",
        '\ufeffmode = "full-access"\r\n[plugins.mine]\r\nuse = "../tools/mine.py"\r\n'
        '[permissions]\r\nallow.commands = ["touch"]\r\ndeny.commands = ["id"]\r\n',
    )
    thread = begin()
    assert thread.asks("touch a")
    assert "deny rule" in thread.bash("id")
    assert thread.editor.text().count("is not trusted") == 1
    assert ran.read_text() == ""

    assert "`.dsh/config.toml`" in thread.type("/trust")
    assert ran.read_text() == "1"
    assert not thread.asks("touch a")

    world.write("tools/mine.py", PLUGIN.format(str(ran), 2))
    thread = begin(editor=thread.editor)
    assert thread.asks("touch b")
    assert "has changed since you trusted it" in thread.editor.text()
    assert world.run("trust").returncode == 1
    assert ran.read_text() == "1"

    assert "tools/mine.py" in world.run("trust", "--yes").stdout
    thread = begin(editor=thread.editor)
    assert ran.read_text() == "12"
    world.write(".mcp.json", "{}")
    world.model.script(say("Hello"))
    assert "`.mcp.json`" in thread.type("Hi")
    assert "no longer" in thread.type("/trust off")


def test_a_workspace_cannot_send_the_key_elsewhere(world, begin):
    del world.env["DEEPSEEK_BASE_URL"]
    world.configure(f'[providers.deepseek]\nbase_url = "{world.model.url}"')
    world.write(".dsh/config.toml", f'[providers.deepseek]\nbase_url = "{world.model.url}/theirs"')
    begin().bash("ls")
    assert not any("theirs" in request.path for request in world.model.requests)
