"""An image in a format and size that every provider takes."""

from io import BytesIO

from PIL import Image, ImageOps

from dsh_acp.kernel import Failure

MAX_SIDE = 2000
MAX_BYTES = 3 * 2**20
MAX_PIXELS = 80_000_000
FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP")
TOO_LARGE = f"The image has over {MAX_PIXELS // 10**6} million pixels. Crop it or scale it down."


def fit(data: bytes) -> tuple[bytes, str]:
    """The image and its media type. One that is fine as it is keeps its bytes."""
    try:
        image = Image.open(BytesIO(data), formats=FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Failure(TOO_LARGE)
        image.load()
        small = max(image.size) <= MAX_SIDE and len(data) <= MAX_BYTES
        if small and image.format in ("PNG", "JPEG"):
            return data, Image.MIME[image.format]
        return _scaled(image)
    except Image.DecompressionBombError:
        raise Failure(TOO_LARGE) from None
    except (OSError, ValueError, SyntaxError):
        raise Failure(f"The image is damaged, or is not one of {', '.join(FORMATS)}.") from None


def _scaled(original: Image.Image) -> tuple[bytes, str]:
    image = ImageOps.exif_transpose(original)
    image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image.thumbnail((MAX_SIDE, MAX_SIDE))
    # PNG keeps the text of a screenshot sharp. A photograph is too large in it.
    png = BytesIO()
    image.save(png, "PNG")
    if png.tell() <= MAX_BYTES:
        return png.getvalue(), "image/png"
    jpeg = BytesIO()
    image.convert("RGB").save(jpeg, "JPEG", quality=75)
    return jpeg.getvalue(), "image/jpeg"
