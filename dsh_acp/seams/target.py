"""The other machine that a session's workspace is on. Only a session with a target has this.

`Files`, `Processes` and `Search` already lead there, so few plugins need to know.
"""

from msgspec import Struct

from dsh_acp.seams.files import Files
from dsh_acp.seams.processes import Processes


class Target(Struct, frozen=True):
    name: str
    files: Files
    processes: Processes
