"""Subagents and workflows."""

import json
import re
import threading

from harness import call, need_sandbox, say, together, wait_for

SLOW = say(*["word "] * 1000, pause=0.02)


def is_child(request):
    return "You are a subagent" in request.text


def answers(request):
    return [result.partition("\n\n(For a follow-up")[0] for result in request.results]


def task(request):
    return [m["content"] for m in request.history if m["role"] == "user"][-1]


def test_a_child_has_its_own_log_and_asks_through_its_parent(world, looks_the_same_after_a_load):
    editor, session = world.open()
    world.model.script(
        call("subagent", description="Make a", prompt="Create the file a"),
        call("write", file_path="a", content="new"),
        say("I made it."),
    )
    editor.prompt(session, "A secret of the parent's")
    first, child, _, last = world.model.requests
    assert "secret" not in child.text and task(child) == "Create the file a"
    assert answers(last) == ["I made it."] and "Created a" not in last.text
    [question] = editor.questions()
    assert (question["sessionId"], question["toolCall"]["title"]) == (session, "Create a")
    cards = [(card["title"], card["status"]) for card in editor.cards()]
    assert cards == [("Subagent: Make a", "completed"), ("Create a", "completed")]
    assert [u.get("aside", False) for u in world.log(session, "request/usage")].count(True) == 2
    assert len(list(world.home.glob("sessions/*/*.jsonl"))) == 2
    assert len(editor.request("session/list")["sessions"]) == 1
    assert "exit_plan_mode" in set(first.tool_names) - set(child.tool_names)
    looks_the_same_after_a_load(editor, session)


def test_children_run_in_parallel_and_a_fork_knows_the_conversation(world):
    meeting = threading.Barrier(2, timeout=20)

    def answer(request):
        meeting.wait()
        return say(f"{task(request)} knows: {'plover' in request.text}")

    editor, session = world.open()
    fresh = call("subagent", description="a", prompt="fresh")
    forked = call("subagent", description="b", prompt="forked", fork=True)
    world.model.script(together(fresh, forked), answer, answer)
    editor.prompt(session, "The word is plover")
    assert answers(world.model.requests[-1]) == ["fresh knows: False", "forked knows: True"]


def test_a_background_child_keeps_the_prompt_open_and_stop_stops_it(world):
    parent_went_on = threading.Event()

    def route(request):
        if not is_child(request):
            parent_went_on.set()
            return say("Waiting.")
        assert parent_went_on.wait(20)
        return SLOW if task(request) == "slow" else say("Found it.")

    def start(prompt):
        return call("subagent", description="Search", prompt=prompt, run_in_background=True)

    editor, session = world.open()
    world.model.script(start("quick"), route, route, say("Thanks."))
    assert editor.prompt(session, "Go") == "end_turn"
    assert "Found it." in task(world.model.requests[-1])

    world.model.script(start("slow"), route, route)
    turn = editor.start_prompt(session, "Again")
    assert wait_for(lambda: len(world.model.requests) == 7)
    editor.cancel(session)
    assert turn.result(20)["stopReason"] == "cancelled"
    assert wait_for(lambda: world.log(session, "subagent/session")[-1].get("ended") == "cancelled")
    assert {card["status"] for card in editor.cards()} == {"completed", "failed"}


def test_named_agents_and_the_limits(world):
    fields = "name: critic\r\ndescription: Use when: reviewing\r\ntools: Read, Task"
    agent = f"\ufeff---\r\n{fields}\r\n---\r\nBe harsh."
    world.write(".claude/agents/Critic.MD", agent)
    world.write(".claude/agents/broken.md", "---\nname: [\n---\n")
    world.configure("[plugins.subagents]\ndepth = 1\nper_turn = 1")
    editor, session = world.open()
    ask = call("subagent", description="Review", prompt="Look", agent="critic")
    world.model.script(ask, call("bash", command="touch a"), say("Poor."), ask)
    editor.prompt(session, "Go")
    first, child, refused, _, last = world.model.requests
    assert "- critic: Use when: reviewing" in first.text
    assert "broken.md` is skipped" in editor.text()
    assert child.tool_names == ["read"] and child.history[0]["content"].endswith("Be harsh.")
    assert refused.results == ["This agent does not have that tool."]
    assert "limit on subagents" in last.results[-1]


def test_a_named_agent_cannot_get_its_missing_tools_through_a_subagent(world):
    (world.root / ".git").mkdir()
    agent = "---\ndescription: Looks\ndisallowedTools: Write Bash(rm *), job_*\n---\nLook."
    world.write(world.root / ".claude/agents/team/looker.md", agent)
    editor, session = world.open("--mode", "auto")
    world.model.script(
        call("subagent", description="Look", prompt="Look", agent="looker"),
        call("subagent", description="Write", prompt="Write it for me"),
        call("write", file_path="a", content=""),
    )
    editor.prompt(session, "Go")
    grandchild = world.model.requests[3]
    assert grandchild.results == ["This agent does not have that tool."]
    assert {"read", "write", "bash", "job_list"} & set(grandchild.tool_names) == {"read"}


def test_in_ptc_a_named_agent_is_shown_only_the_functions_that_it_may_call(world):
    shown = {
        "tools: Read Grep Bash(git diff *)": ["read", "grep"],
        "tools: []": [],
        "disallowedTools: run_code": [],
    }
    for number, line in enumerate(shown):
        world.write(f".claude/agents/a{number}.md", f"---\ndescription: Looks\n{line}\n---\nLook.")
    editor, session = world.open("--preset", "ptc")
    for number, functions in enumerate(shown.values()):
        code = f"await subagent(description='Look', prompt='Look', agent='a{number}')"
        world.model.script(call("run_code", code=code))
        editor.prompt(session, "Go")
        child = (world.model.side_requests or world.model.requests[:-1])[-1]
        system = child.history[0]["content"]
        assert system.endswith("Look.") and re.findall(r"async def (\w+)", system) == functions


def test_a_workflow_fans_out_within_bounds_and_checks_answers(world, looks_the_same_after_a_load):
    script = """
import asyncio
schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
answers = await asyncio.gather(*[agent(f"square {n}", schema=schema) for n in range(5)])
sum(answer["n"] for answer in answers)
"""

    def square(request):
        n = int(request.text.split("square ")[1][0])
        wrong_at_first = n == 3 and "is not of type" not in request.text
        return say(json.dumps({"n": "nine" if wrong_at_first else n * n}), pause=0.01)

    world.configure("[plugins.subagents]\nat_once = 2")
    editor, session = world.open()
    world.model.script(call("workflow", script=script), *[square] * 6)
    editor.prompt(session, "Go")
    assert world.model.requests[-1].results == ["30"]
    assert [card["status"] for card in editor.cards()] == ["completed"] * 6
    changes = [-1 if "ended" in child else 1 for child in world.log(session, "subagent/session")]
    assert max(sum(changes[:n]) for n in range(len(changes))) == 2
    looks_the_same_after_a_load(editor, session)


def test_the_explorer_changes_nothing_even_with_full_access_or_in_a_follow_up(world):
    need_sandbox("bubblewrap")
    editor, session = world.open()
    editor.choose(session, "mode", "full-access")
    tries = together(call("write", file_path="a", content=""), call("bash", command="touch b"))
    ask = call("Task", description="Look", prompt="Find plover", subagent_type="Explore")
    world.model.script(ask, tries, say("In a.py."), say("Done."))
    editor.prompt(session, "Go")
    assert world.model.requests[-1].results[0].endswith("pass resume=1.)")

    editor.crash()
    editor = world.launch()
    editor.reopen(session)
    again = call("subagent", description="More", prompt="And dunlin?", resume=1)
    world.model.script(again, tries, say("In b.py."), say("Done."))
    editor.prompt(session, "Go on")
    child = world.model.requests[-2]
    assert "Find plover" in child.text and "In a.py." in child.text and "And dunlin?" in child.text
    assert "write" not in child.tool_names
    assert world.model.requests[-1].results[-1] == "In b.py."
    assert not list(world.workspace.iterdir())


def test_a_row_can_be_kept_out_of_subagents(world):
    world.configure("[plugins.shell]\nin_subagents = false")
    world.turn(*world.open(), call("subagent", description="Look", prompt="Look"), say("Seen."))
    parent, child, _ = (str(request.body["tools"]) for request in world.model.requests)
    assert "'bash'" in parent and "'bash'" not in child
