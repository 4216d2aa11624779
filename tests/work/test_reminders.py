"""Reminders, where nothing may run once the prompt has its reply."""

import time

from harness import call, wait_for


def test_a_due_reminder_waits_for_the_next_prompt_even_across_a_restart(world):
    editor, session = world.open()
    *_, listing, bad = world.turn(
        editor,
        session,
        call("reminder_set", text="Check the build", after_seconds=2, every_seconds=600),
        call("reminder_set", text="Never mind", at="2999-01-01T09:00:00+01:00"),
        call("reminder_delete", id=2),
        call("reminder_list"),
        call("reminder_set", text="No zone", at="2999-01-01T09:00:00"),
    )
    assert "Check the build" in listing and "Never mind" not in listing
    assert "timezone" in bad
    due = world.log(session, "schedule/set")[0]["due"]
    asked = len(world.model.requests)
    assert wait_for(lambda: time.time() > due + 0.1)
    assert len(world.model.requests) == asked

    editor.crash()
    editor = world.launch()
    editor.reopen(session)
    world.turn(editor, session)
    world.turn(editor, session)
    assert world.model.requests[-1].text.count("Reminder 1 is due: Check the build") == 1
    assert world.log(session, "schedule/set")[-1]["due"] >= due + 600
