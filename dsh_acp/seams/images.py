"""The way in for every image, since one that a provider refuses would spoil all later requests."""

from typing import Protocol

from dsh_acp.seams.messages import Image


class Images(Protocol):
    def admit(self, data: bytes) -> Image:
        """Check an image, scale it to what providers take, and store it with the session.

        Raises a `Failure` that says what is wrong with it.
        """
