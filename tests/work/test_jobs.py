"""Commands in the background."""

import re

from harness import at_work, call, together, wait_for


def background(command):
    return call("bash", command=command, run_in_background=True)


def test_output_comes_in_pieces_and_the_end_waits_for_the_next_prompt(
    world, looks_the_same_after_a_load
):
    editor, session = world.open()
    job = background(
        "echo one; touch begun; until [ -e go ]; do sleep 0.01; done; echo two; exit 3"
    )
    assert world.turn(editor, session, job)[0].startswith("Started as job 1.")
    assert wait_for((world.workspace / "begun").exists)
    [first] = world.turn(editor, session, call("job_output", job_id=1))
    assert first.startswith("one\n") and "Running." in first

    asked = len(world.model.requests)
    world.write("go", "")
    assert wait_for(lambda: "Exit status 3" in editor.text())
    assert len(world.model.requests) == asked
    [second] = world.turn(editor, session, call("job_output", job_id=1))
    assert "Exit status 3" in world.model.requests[asked].text
    assert second.startswith("two\n")
    looks_the_same_after_a_load(editor, session)


def test_the_model_the_user_a_stricter_mode_and_closing_each_end_a_job(world):
    editor, session = world.open()
    jobs = [background("sleep 300")] * 3
    *_, killed, listing = world.turn(
        editor, session, *jobs, call("job_kill", job_id=1), call("job_list")
    )
    assert killed.endswith("Killed.") and listing.count("Running.") == 2
    editor.prompt(session, "/jobs kill 2")
    assert "Job 2, `sleep 300`: Killed." in editor.text()
    editor.choose(session, "mode", "read-only")
    assert wait_for(lambda: not at_work(editor.family()))
    world.turn(editor, session, background("sleep 300"))
    editor.request("session/close", sessionId=session)
    assert wait_for(lambda: not at_work(editor.family()))


def test_the_model_can_wait_for_a_server_to_say_that_it_is_ready(world):
    server = background("sleep 0.3; printf 'Listening on \\033[1m8080\\033[0m\\n'; sleep 300")
    editor, session = world.open()
    _, ready, again, _, bad = world.turn(
        editor,
        session,
        server,
        call("job_output", job_id=1, wait_for=r"error|on \d+"),
        together(
            call("job_output", job_id=1, wait_for="Listening", wait_seconds=1),
            call("job_kill", job_id=1),
        ),
        call("job_output", job_id=1, wait_for="("),
    )
    assert ready.startswith("Listening on 8080\n") and "Running." in ready
    assert again.endswith("\nIts new output has no match for `Listening`.")
    assert "not a usable regular expression" in bad


def test_a_summary_keeps_the_running_jobs_and_no_file_that_could_not_be_read(world):
    world.write("real.txt", "words " * 300)
    editor, session = world.open()
    reads = together(call("read", file_path="real.txt"), call("read", file_path="absent.txt"))
    world.turn(editor, session, background("sleep 300"), reads)
    world.turn(editor, session)
    editor.prompt(session, "/compact")
    world.turn(editor, session)
    after = world.model.requests[-1].text
    assert "Job 1: sleep 300" in after and "latest first: real.txt\\n" in after
    [record] = [r.text for r in world.model.side_requests if "<record>" in r.text]
    assert re.search(r'real.txt\\"}\\n\[result\].*absent.txt\\"}\\n\[failure\]', record)
