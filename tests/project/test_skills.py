"""Skills and Markdown command files."""

from harness import call, wait_for


def menu(editor):
    lists = editor.updates("available_commands_update")
    return {c["name"]: c for c in lists[-1]["availableCommands"]} if lists else {}


def test_skills_are_listed_loaded_on_demand_and_broken_ones_named(
    world, told, looks_the_same_after_a_load
):
    own = world.user_home / ".agents/skills"
    world.write(own / "pdf/SKILL.md", "---\nname: pdf\ndescription: Use when: PDFs\n---\nPDF-BODY")
    reference = world.write(own / "pdf/reference.md", "REFERENCE")
    world.write(own / "deploy/SKILL.md", "---\ndescription: Shadowed\n---\nOLD")
    world.write(".dsh/skills/deploy/skill.md", "\ufeff---\r\nDescription:\xa0Ship\r---\rSHIP-BODY")
    manual = "---\ndescription: By hand\ndisable-model-invocation: true\n---\nMANUAL"
    world.write(".claude/skills/team/manual/SKILL.md", manual)
    world.write(".claude/skills/broken/SKILL.md", "---\nname: [\n---\n")
    editor, session = world.open()
    assert wait_for(lambda: {"pdf", "deploy", "manual"} <= menu(editor).keys())

    pdf, read, deploy, refused = world.turn(
        editor,
        session,
        call("skill", name="pdf"),
        call("read", file_path=str(reference)),
        call("skill", name="Deploy"),
        call("skill", name="manual"),
    )
    assert "- deploy: Ship\n" in told() and "- pdf: Use when: PDFs" in told()
    assert "BODY" not in told() and "manual" not in told() and "Shadowed" not in told()
    assert "PDF-BODY" in pdf and str(own / "pdf") in pdf and "SHIP-BODY" in deploy
    assert "REFERENCE" in read and not editor.questions() and "no skill" in refused

    world.turn(editor, session, prompt="/manual now")
    assert told().endswith("MANUAL\n\nARGUMENTS: now")
    assert editor.text().count("broken/SKILL.md` is skipped: its front matter is not YAML") == 1
    looks_the_same_after_a_load(editor, session)


def test_command_files_take_arguments_run_commands_by_the_policy_and_replace_no_built_in(
    world, told
):
    fix = "---\ndescription: Fix\nargument-hint: [issue] [who]\n---\n"
    fix += "Fix $1 for $2 ($ARGUMENTS), $1.50"
    world.write(".claude/commands/git/fix.md", fix)
    world.write(".claude/commands/trust.md", "Not the real one")
    look = "Said: !`echo $ARGUMENTS`\nMade: !`touch made`\n"
    look += "```md\n!`touch example`\n```\n```!\necho block\n```"
    world.write(".claude/commands/look.md", look)
    editor, session = world.open()
    world.turn(editor, session, prompt='/git:fix 12 "Ann Lee"')
    assert told().endswith('Fix 12 for Ann Lee (12 "Ann Lee"), $1.50')
    assert "skill" not in world.model.requests[-1].tool_names
    assert wait_for(lambda: "project:trust" in menu(editor))
    assert menu(editor)["git:fix"]["input"]["hint"] == "[issue] [who]"
    assert "Not the real" not in menu(editor)["trust"]["description"]

    editor.answer = lambda asked: "reject_once" if "touch made" in str(asked) else "allow_once"
    world.turn(editor, session, prompt="/look a; touch typed")
    assert "Said: a; touch typed\nMade: The user did not allow" in told()
    assert told().endswith("```md\n!`touch example`\n```\nblock")
    assert not {"made", "typed", "example"} & {path.name for path in world.workspace.iterdir()}

    world.write(".agents/commands/new.md", "Just written")
    (circles := world.workspace / ".dsh/skills").mkdir(parents=True)
    for number in range(15):
        (circles / str(number)).symlink_to(".")
    world.turn(editor, session, prompt="/new")
    assert told().endswith("Just written")


def test_skills_that_were_still_loading_leave_with_their_preset(world):
    world.write(".claude/skills/pdf/SKILL.md", "---\ndescription: PDFs\n---\nRead it.")
    editor = world.launch()
    for _ in range(30):
        session = editor.new_session()
        editor.choose(session, "preset", "minimal")
        world.turn(editor, session)
        assert world.model.requests[-1].tool_names == ["bash", "str_replace_editor"]
