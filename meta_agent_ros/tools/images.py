"""Turns camera messages and image files into images that a model can be sent."""

import io
import re
from typing import Any

import numpy as np
from PIL import Image as Pillow

from meta_agent_ros.errors import InputError
from meta_agent_ros.llm.model import Image

MAX_SIDE = 1024  # pixels; vendors scale a larger image down anyway
MAX_PIXELS = 2**26
_NUMBERS = {"8U": "u1", "8S": "i1", "16U": "u2", "16S": "i2", "32S": "i4", "32F": "f4", "64F": "f8"}
_DEPTH_UNITS = {"16UC1": 1e-3, "32FC1": 1.0}  # metres, by REP 118
_YUV_ORDERS = {"yuv422": "uyvy", "uyvy": "uyvy", "yuv422_yuy2": "yuyv", "yuyv": "yuyv"}


def fitted(content: bytes) -> Image:
    """Of a PNG, JPEG, GIF or WebP file, made no larger than a model can use."""
    return _encoded(_opened(content))


def camera_image(message: Any) -> tuple[Image, dict[str, Any]]:
    """Of a sensor_msgs Image or CompressedImage, with what the picture itself does not say."""
    if hasattr(message, "format"):
        picture, facts = _opened(bytes(message.data)), {"encoding": message.format[:40]}
    else:
        picture, facts = _raw(message)
    size = {"width": picture.width, "height": picture.height, "frame": message.header.frame_id}
    return _encoded(picture, "JPEG"), size | facts


def _opened(content: bytes) -> Pillow.Image:
    try:
        picture = Pillow.open(io.BytesIO(content), formats=("PNG", "JPEG", "GIF", "WEBP"))
        if picture.width * picture.height > MAX_PIXELS:
            raise ValueError(f"it has more than {MAX_PIXELS:,} pixels")
        picture.load()
    except (OSError, ValueError, Pillow.DecompressionBombError) as error:
        raise InputError(f"not a usable PNG, JPEG, GIF or WebP image: {error}") from None
    return _grey(np.asarray(picture))[0] if picture.mode.startswith("I") else picture


def _encoded(picture: Pillow.Image, kind: str = "") -> Image:
    kind = kind or ("JPEG" if picture.format == "JPEG" else "PNG")
    small, file = picture.convert("RGB"), io.BytesIO()
    small.thumbnail((MAX_SIDE, MAX_SIDE))
    small.save(file, kind, quality=90)
    return Image.of(file.getvalue(), f"image/{kind.lower()}")


def _raw(message: Any) -> tuple[Pillow.Image, dict[str, Any]]:
    encoding = message.encoding
    facts = {"encoding": encoding}
    if colour := re.fullmatch(r"(rgba?|bgra?)(8|16)", encoding):
        pixels = _pixels(message, f"{colour[2]}U", len(colour[1])) >> (int(colour[2]) - 8)
        return _colour(pixels[..., [colour[1].index(part) for part in "rgb"]]), facts
    if bayer := re.fullmatch(r"bayer_([rgb]{4})(8|16)", encoding):
        mosaic = _pixels(message, f"{bayer[2]}U", 1)[..., 0] >> (int(bayer[2]) - 8)
        mosaic = mosaic[: message.height // 2 * 2, : message.width // 2 * 2]
        places = (divmod(bayer[1].index(part), 2) for part in "rgb")
        planes = np.dstack([mosaic[row::2, column::2] for row, column in places])
        return _colour(planes.repeat(2, 0).repeat(2, 1)), facts
    if (order := _YUV_ORDERS.get(encoding)) and message.width % 2 == 0:
        pairs = _pixels(message, "8U", 2).reshape(message.height, -1, 4)
        luma = pairs[..., order.index("y") :: 2].reshape(message.height, -1)
        chroma = (pairs[..., order.index(part)].repeat(2, 1) for part in "uv")
        planes = np.dstack([luma, *chroma])
        return Pillow.frombytes("YCbCr", (message.width, message.height), planes.tobytes()), facts
    if encoding in ("mono8", "8UC1"):
        return Pillow.fromarray(_pixels(message, "8U", 1)[..., 0]), facts
    if encoding in ("8UC3", "8UC4"):  # OpenCV's order
        return _colour(_pixels(message, "8U", int(encoding[-1]))[..., 2::-1]), facts
    if (number := "16U" if encoding == "mono16" else encoding.removesuffix("C1")) in _NUMBERS:
        values = _pixels(message, number, 1)[..., 0].astype(float)
        if unit := _DEPTH_UNITS.get(encoding):
            values = np.where(values > 0, values * unit, np.nan)
        picture, low, high = _grey(values)
        scale = f"from {low:.4g} (dark) to {high:.4g} (white){' m' if unit else ''}"
        return picture, facts | {"shades": f"{scale}; black is no reading"}
    raise InputError(f"the encoding {encoding[:40]!r} cannot be shown")


def _pixels(message: Any, number: str, channels: int) -> Any:
    """(height, width, channels), without the padding at the end of each row."""
    kind = np.dtype(("<", ">")[bool(message.is_bigendian)] + _NUMBERS[number])
    height, width, step = message.height, message.width, message.step
    used, data = width * channels * kind.itemsize, np.frombuffer(message.data, np.uint8)
    if not 0 < height * width <= MAX_PIXELS or step < used or len(data) < height * step:
        raise InputError(
            f"the image is {width} by {height} with step {step}, but has {len(data)} bytes"
        )
    rows = data[: height * step].reshape(height, step)[:, :used]
    return np.ascontiguousarray(rows).view(kind).reshape(height, width, channels)


def _colour(pixels: Any) -> Pillow.Image:
    return Pillow.fromarray(np.ascontiguousarray(pixels, np.uint8))


def _grey(values: Any) -> tuple[Pillow.Image, float, float]:
    known = np.isfinite(values)
    low, high = (values[known].min(), values[known].max()) if known.any() else (0.0, 0.0)
    shades = np.where(known, 32 + 223.0 * (values - low) / (float(high - low) or 1.0), 0)
    return Pillow.fromarray(shades.astype(np.uint8)), float(low), float(high)
