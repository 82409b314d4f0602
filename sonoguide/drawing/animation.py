"""Saving frames as a GIF."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from sonoguide.files import StrPath, written_whole
from sonoguide.geometry import Pixels

_GREYS = 28  # speckle hides the steps between so few, and they keep the file small
_STALE_LEVELS = 0.75
_COLOURS = 200


def save_gif(frames: Sequence[Pixels], path: StrPath, seconds: float | Sequence[float] = 0.1) -> None:
    """Write RGB frames as a new, looping GIF. `seconds` is how long all frames, or each, should show."""
    first, *rest = _indexed(frames, _shared_palette(frames))
    durations_ms = np.broadcast_to(np.multiply(seconds, 1000), len(frames)).round().astype(int).tolist()
    with written_whole(path) as partial:
        duration = durations_ms if rest else durations_ms[0]
        first.save(partial, "GIF", save_all=True, append_images=rest, duration=duration, loop=0, optimize=True)


def _is_grey(frame: Pixels) -> np.ndarray:
    return (frame[..., 0] == frame[..., 1]) & (frame[..., 1] == frame[..., 2])


def _shared_palette(frames: Sequence[Pixels]) -> Image.Image:
    """Even greys, then the colours that suit the frames best. One palette for all keeps still parts still."""
    sample = [frames[n] for n in np.unique(np.linspace(0, len(frames) - 1, 5).astype(int))]
    coloured = np.concatenate([np.zeros((1, 3), np.uint8), *(frame[~_is_grey(frame)] for frame in sample)])
    colours = Image.fromarray(coloured[None]).quantize(_COLOURS, Image.Quantize.MEDIANCUT).getpalette() or []
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.linspace(0, 255, _GREYS).round().astype(int).repeat(3).tolist() + colours)
    return palette


def _indexed(frames: Sequence[Pixels], palette: Image.Image) -> Iterator[Image.Image]:
    """Frames in the palette. A grey that has hardly changed is left as it was, which costs almost nothing to store."""
    shown = np.full(frames[0].shape[:2], 255, np.uint8)
    for frame in frames:
        nearest = np.asarray(Image.fromarray(frame).quantize(palette=palette, dither=Image.Dither.NONE))
        level = frame[..., 0] * np.float32((_GREYS - 1) / 255)
        kept = (shown < _GREYS) & (np.abs(level - shown) < _STALE_LEVELS)
        shown = np.where(_is_grey(frame), np.where(kept, shown, level.round().astype(np.uint8)), nearest)
        indexed = Image.fromarray(shown)
        indexed.putpalette(palette.getpalette() or [])
        yield indexed
