"""The page's Jobs panel. A job's state comes from the log, and its output from its file."""

import codecs

from dsh_acp.kernel import Context, Failure
from dsh_acp.lib.output import OUTPUT_FOLDER
from dsh_acp.seams.commands import Commands
from dsh_acp.seams.data import Json
from dsh_acp.seams.jobs import FindPorts, JobEnded, Jobs, JobStarted
from dsh_acp.seams.session import Session
from dsh_acp.seams.web import add_to_page

needs = (Session,)
wants = (Commands, Jobs)

NEWEST_BYTES = 50_000


def apply(ctx: Context) -> None:
    session = ctx[Session]

    def output_of(id: int, start: int) -> Json:
        try:
            with (session.folder / OUTPUT_FOLDER / f"job-{id}").open("rb") as file:
                skipped = max(0, file.seek(0, 2) - NEWEST_BYTES - start)
                file.seek(start + skipped)
                data = file.read(NEWEST_BYTES)
        except OSError:
            return {"output": "", "size": start}
        text, used = codecs.utf_8_decode(data, "replace", False)  # half a character waits
        gap = f"\n[{skipped} bytes are left out.]\n" if skipped else ""
        return {"output": gap + text, "size": start + skipped + used}

    async def jobs(asked: Json) -> list[Json]:
        ends, found = {end.id: end for end in session.all(JobEnded)}, []
        for job in list(session.all(JobStarted)):
            end = ends.get(job.id)
            ports = [] if end else await ctx.collect(FindPorts(job.call))
            state = {
                "id": job.id,
                "title": job.title,
                "state": end.state if end else "running",
                "status": (end.status or "Ended.") if end else "Running.",
                "ports": ports,
            }
            found.append(state | output_of(job.id, int(asked.get("read", {}).get(str(job.id), 0))))
        return found

    async def stop(asked: Json) -> str:
        return await ctx[Jobs].kill(int(asked["id"]))

    async def forward(asked: Json) -> object:
        if command := ctx[Commands].offered.get("forward"):
            return await command.run(str(asked["port"]))
        raise Failure("This session cannot forward a port.")

    add_to_page(ctx, __file__, jobs, stop, forward)
