"""Painting the brain."""

import numpy as np
from numpy.typing import ArrayLike

from sonoguide.geometry import Floats
from sonoguide.scans.phantom import layout
from sonoguide.scans.phantom.canvas import Canvas, Shape, ramp, within
from sonoguide.scans.phantom.growth import Biometry
from sonoguide.scans.phantom.structures import Structure

_FLUID = 10.0


def paint_brain(canvas: Canvas, vault: Shape, biometry: Biometry, maturity: float) -> None:
    """`maturity` runs from 0 at 18 weeks to 1 at 26, and deepens the fissures."""
    _paint_cortex(canvas, vault, maturity)
    for side in (-1, 1):
        _paint_ganglia(canvas, side)
        _paint_midbrain(canvas, side)
        _paint_occipital_face(canvas, side)
    _paint_midline(canvas, vault)
    _paint_hindbrain(canvas, vault, biometry)
    for side in (-1, 1):
        _paint_ventricle(canvas, side, canvas.vary(biometry.atrium, 0.08), maturity)
    _paint_cavum(canvas, biometry.csp)


def _placed(canvas: Canvas, table: ArrayLike, side: int, jitter_mm: float = 0.35) -> Floats:
    """A table's rows on one side, each moved and resized a little."""
    rows = np.array(table, float)
    rows[:, :3] += canvas.rng.normal(0, jitter_mm, (len(rows), 3))
    rows[:, 3:] *= canvas.rng.uniform(0.9, 1.1, (len(rows), 3))
    rows[:, 0] *= side
    return rows


def _paint_cortex(canvas: Canvas, vault: Shape, maturity: float) -> None:
    """The hemispheres, with fluid between them and the bone, and the sylvian fissure dented into each."""
    rng = canvas.rng
    canvas.fill(vault, canvas.vary(34, 0.25), Structure.BRAIN, mottled=0.2)
    brain = vault.grown(-rng.uniform(3.2, 4.6))
    for side in (-1, 1):
        insula = rng.normal(18.1 - 1.6 * maturity, 0.5)
        box = canvas.box((min(side * 11, side * 30), -10, -18), (max(side * 11, side * 30), 26, 12))
        x, y, z = canvas.coordinates(box)
        spread = ((y - rng.normal(6.8, 0.8) + 0.4 * (z + 4)) / 9.5) ** 2 + ((z - rng.normal(-2.9, 0.6)) / 7) ** 2
        dent = insula - side * x - 0.1 * (y - 8) + 2.2 * spread ** (1.8 + 1.2 * maturity)
        dent = np.minimum(dent, 9)
        hemisphere = brain.distance[within(box, vault.box)]
        fissure = Shape(box, np.maximum(dent, hemisphere - 1))
        canvas.fill(fissure, 26, Structure.SYLVIAN_FISSURE)
        plate = canvas.surface(Shape(box, dent + 0.3 * canvas.wobble[box]), 1.15)
        canvas.reflect(plate, canvas.vary(200, 0.15), ramp(np.abs(plate.x), 23, 19), matt=0.15, patchy=0.13)
        np.maximum(hemisphere, -dent, out=hemisphere)
    # The hemispheres round off towards the midline.
    middle = (canvas.box((-9, 0, 0), (9, 0, 0))[0], *vault.box[1:])
    inner = brain.distance[within(middle, vault.box)]
    inner += 3.5 * np.exp(-np.abs(canvas.coordinates(middle)[0]) / 2)
    pia = canvas.surface(brain, 0.85)
    seen = np.maximum(ramp(pia.z, 14, -2), ramp(np.abs(pia.x), 10, 4))
    canvas.reflect(pia, canvas.vary(90, 0.25), seen, matt=0.35, patchy=0.3)


def _paint_ganglia(canvas: Canvas, side: int) -> None:
    ganglia = canvas.blobs(_placed(canvas, layout.BASAL_GANGLIA, side), rough_mm=0.7)
    canvas.fill(ganglia, canvas.vary(88), soft_mm=3.5, mottled=0.25)
    capsule = canvas.surface(ganglia.grown(-1.7), 0.9)
    canvas.reflect(capsule, canvas.vary(150, 0.2), ramp(np.abs(capsule.x), 8, 11), matt=0, gloss=6, patchy=0.3)
    white_matter = canvas.blobs(_placed(canvas, layout.WHITE_MATTER, side))
    fibres = canvas.surface(white_matter, 0.9)
    canvas.reflect(fibres, canvas.vary(100, 0.3), ramp(np.abs(fibres.x), 5, 7), matt=0, gloss=8, patchy=0.25)


def _paint_midbrain(canvas: Canvas, side: int) -> None:
    """The hippocampus, thalamus and peduncle, with the bright cisterns between them."""
    hippocampus = canvas.tube(_placed(canvas, layout.HIPPOCAMPUS, side), rough_mm=0.25)
    canvas.fill(hippocampus, canvas.vary(48), mottled=0.2)
    cistern = canvas.surface(hippocampus, 1.3)
    canvas.reflect(cistern, canvas.vary(205), ramp(np.abs(cistern.x), 15, 9), matt=0.6)
    thalamus = canvas.blobs(_placed(canvas, layout.THALAMUS, side))
    canvas.fill(thalamus, canvas.vary(62), Structure.THALAMUS, soft_mm=1.5, mottled=0.2)
    peduncle = canvas.tube(_placed(canvas, layout.PEDUNCLE, side))
    canvas.fill(peduncle, canvas.vary(54), Structure.BRAINSTEM, mottled=0.2)
    cistern = canvas.surface(peduncle, 1.1)
    outer = ramp(side * cistern.x, 1, 4) * ramp(cistern.z - 0.3 * cistern.y, -5, -8.5)
    canvas.reflect(cistern, canvas.vary(190), outer, matt=0.5)
    vessels = canvas.blobs(_placed(canvas, layout.BASAL_VESSELS, side), rough_mm=0.7)
    canvas.fill(vessels, canvas.vary(145), soft_mm=2, mottled=0.25)


def _paint_occipital_face(canvas: Canvas, side: int) -> None:
    """Behind the thalami the hemispheres part, and each shows its own inner face."""
    occipital = canvas.blobs(_placed(canvas, layout.OCCIPITAL_LOBE, side), rough_mm=0.4)
    face = canvas.surface(occipital, 1.0)
    inner = ramp(np.abs(face.x), 11, 8) * ramp(face.z, 4, -4) * ramp(face.y, -31, -25)
    canvas.reflect(face, canvas.vary(175, 0.2), inner, matt=0.3, gloss=2)


def _paint_midline(canvas: Canvas, vault: Shape) -> None:
    """The falx above the corpus callosum, and the third ventricle's walls beneath it."""
    box = (canvas.box((-3, 0, 0), (3, 0, 0))[0], *vault.box[1:])
    x = canvas.coordinates(box)[0]
    sheet = canvas.surface(Shape(box, x + 0.25 * canvas.wobble[box][len(x) // 2]), canvas.vary(1.1))
    inside = np.zeros(canvas.shape, np.float32)
    inside[box] = ramp(vault.distance[within(box, vault.box)], 0, -2)
    y, z = sheet.y, sheet.z
    bend = canvas.vary(0.029) * (1 + 0.1 * (y > 4))
    over_arch = (z - 5.5 + bend * (y - 4) ** 2) / np.sqrt(1 + (2 * bend * (y - 4)) ** 2)
    falx = np.maximum(ramp(over_arch, 1.8, 3.2), ramp(z, -6, -9))
    falx *= 1 - canvas.vary(0.62, 0.25) * ramp(over_arch, 4, 14)
    third = ramp(over_arch, -2, -4.5) * ramp(z, -20, -15) * (1 - 0.25 * ramp(z, -5, 0))
    above_tentorium = np.maximum(ramp(y, -13, -10), ramp(z - 0.3 * (y + 18), -10, -8))
    where = np.maximum(0.8 * falx, third) * inside.take(sheet.voxels) * above_tentorium
    canvas.reflect(sheet, canvas.vary(205, 0.15), where, gloss=6, patchy=0.27)
    canvas.structures.ravel()[sheet.voxels[where * sheet.cover > 0.15]] = Structure.MIDLINE


def _paint_hindbrain(canvas: Canvas, vault: Shape, biometry: Biometry) -> None:
    half, gap = biometry.cerebellum / 2, biometry.cisterna_magna
    y, z = canvas.rng.normal((-18.1, -14.9), 0.45).tolist()
    pool = canvas.ellipsoid((0, y - 5.5, z - 3), (half * 1.15, 3 + 0.75 * gap, 6.5))
    x = canvas.coordinates(pool.box)[0]
    pool = pool.without(-2 - vault.distance[within(pool.box, vault.box)])
    canvas.fill(pool, _FLUID + 4, Structure.CISTERNA_MAGNA)
    septa = canvas.surface(Shape(pool.box, np.abs(x) - 1.8 + 0.3 * canvas.wobble[pool.box]), 0.6)
    canvas.reflect(septa, canvas.vary(90, 0.4), canvas.structures.take(septa.voxels) == Structure.CISTERNA_MAGNA)

    roof = canvas.ellipsoid((0, y - 2, z - 4), (half + 5, 13, 12))
    tentorium = canvas.surface(roof, 1.2)
    where = ramp(tentorium.z, z - 3, z + 1) * ramp(tentorium.y, y + 7, y + 2) * ramp(tentorium.y, -33, -28)
    canvas.reflect(tentorium, canvas.vary(165), where, matt=0.5)

    lobes = [(side * half * 0.53, y, z, half * 0.47, half * 0.43, half * 0.42) for side in (-1, 1)]
    cerebellum = canvas.blobs([*lobes, (0, y, z + 0.3, 4, half * 0.38, half * 0.42)])
    canvas.fill(cerebellum, canvas.vary(52, 0.2), Structure.CEREBELLUM, mottled=0.2)
    vermis = canvas.ellipsoid((0, y - 0.3, z + 0.6), (2.4, half * 0.33, half * 0.4))
    canvas.fill(vermis, canvas.vary(110), soft_mm=2, mottled=0.2)
    folia = canvas.surface(cerebellum, 1.1)
    canvas.reflect(folia, canvas.vary(190), 1 - 0.45 * ramp(folia.y, y + 1, y + 5), matt=0.85, patchy=0.12)


def _paint_ventricle(canvas: Canvas, side: int, atrium_mm: float, maturity: float) -> None:
    widened = (1, 1, 1, atrium_mm / 7, 1, 1)
    horn = canvas.tube(_placed(canvas, layout.FRONTAL_HORN, side, 0.25) * (1, 1, 1, 1.35 - 0.5 * maturity, 1, 1), 0.1)
    body = canvas.tube(_placed(canvas, layout.VENTRICLE, side) * widened)
    canvas.fill(canvas.tube(_placed(canvas, layout.TEMPORAL_HORN, side)), 40, Structure.VENTRICLE)
    for cavity, structure in ((horn, Structure.FRONTAL_HORN), (body, Structure.VENTRICLE)):
        canvas.fill(cavity, _FLUID + 8, structure)
        wall = canvas.surface(cavity.grown(0.4), 0.85)
        canvas.reflect(wall, canvas.vary(175, 0.2), 1 - 0.5 * ramp(wall.z, 2, 5), matt=0.06, gloss=6, patchy=0.25)
    choroid = canvas.tube(_placed(canvas, layout.CHOROID, side) * widened, rough_mm=0.3)
    canvas.fill(choroid, canvas.vary(150), Structure.CHOROID_PLEXUS, soft_mm=1, mottled=0.1)


def _paint_cavum(canvas: Canvas, width_mm: float) -> None:
    rows = _placed(canvas, layout.CAVUM, 0) * (1, 1, 1, width_mm / 2, 1, 1)
    cavum = canvas.tube(rows, rough_mm=0.08)
    canvas.fill(cavum, _FLUID + 4, Structure.CSP)
    leaves = canvas.surface(cavum.grown(0.45), 0.85)
    canvas.reflect(leaves, canvas.vary(205, 0.2), 0.3 + 0.7 * ramp(leaves.y, 2, 10), matt=0.22, gloss=3)
