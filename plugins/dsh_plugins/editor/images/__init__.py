"""Checks and scales each image as it comes in, from a prompt, a file or a tool."""

from dsh_acp.kernel import Context
from dsh_acp.seams.images import Images
from dsh_acp.seams.messages import Image
from dsh_acp.seams.session import Session

needs = (Session,)
provides = (Images,)


class ScaledImages(Images):
    def __init__(self, session: Session) -> None:
        self._session = session

    def admit(self, data: bytes) -> Image:
        from dsh_plugins.editor.images.scaling import fit  # Pillow is slow to import

        data, media_type = fit(data)
        return Image(self._session.save_blob(data), media_type)


def apply(ctx: Context) -> None:
    ctx.provide(Images, ScaledImages(ctx[Session]))
