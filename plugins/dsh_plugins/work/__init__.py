"""Work that outlasts a step: plans, goals, background jobs and reminders."""
