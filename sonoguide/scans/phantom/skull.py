"""The vault with its sutures, and the bones of the skull's base."""

import numpy as np

from sonoguide.geometry import SKULL_CENTRE_MM, SKULL_RADII_MM, Floats
from sonoguide.scans.phantom.canvas import Canvas, Shape, Surface, ramp
from sonoguide.scans.phantom.growth import Biometry
from sonoguide.scans.phantom.noise import enlarged, halved, smooth_noise
from sonoguide.scans.phantom.structures import Structure


def shape_vault(canvas: Canvas, biometry: Biometry) -> Shape:
    """The inside of the skull, out to mid-bone. It sits a little askew of the brain, as real ones do."""
    rng, box = canvas.rng, canvas.box((-35, -43, -36), (35, 46, 36))
    x, y, z = (halved(axis) for axis in canvas.coordinates(box))
    floor = floor_height(x, y)
    x, y, z = (
        at - centre - rng.normal(0, sd)
        for at, centre, sd in zip((x, y, z), SKULL_CENTRE_MM.tolist(), (0.3, 0.5, 0.8), strict=True)
    )
    x, z = (
        x + rng.normal(0, 0.025) * z + rng.normal(0, 0.012) * y,
        z + rng.normal(0, 0.035) * y + rng.normal(0, 0.02) * x,
    )
    length = float(SKULL_RADII_MM[1]) - 0.4
    width = (biometry.biparietal / 2 - 2.6) * (1 - rng.uniform(0, 0.09) * y / length)  # narrower at the brow
    height = np.where(z > 0, np.float32(canvas.vary(27.3, 0.06)), np.float32(34))
    x, y, z = (x / width) ** 2, (y / length) ** 2, (z / height) ** 2
    radius = np.sqrt(x + y + z)
    squareness = rng.uniform(-0.12, 0.12) * x * y + rng.uniform(0, 0.2) * x * z + rng.uniform(-0.1, 0.1) * y * z
    distance = (radius - 1 + squareness) * (27 + 9 * y / (radius**2 + 1e-6))
    distance += 0.4 * smooth_noise(rng, distance.shape, (7 / canvas.step_mm,) * 3)
    distance = np.logaddexp(distance / 1.5, (floor - halved(canvas.coordinates(box)[2])) / 1.5) * 1.5
    return Shape(box, enlarged(distance, canvas.grey[box].shape))


def floor_height(x: Floats, y: Floats) -> Floats:
    """The skull's base, which steps down from the front fossa to the middle and the back ones."""
    aside = np.abs(x)
    front = ramp(y - 0.3 * aside, 7, 12) * (5.5 + 3.5 * ramp(aside, 2, 9))
    back = ramp(y + 0.8 * aside, 3, -7) * 7 * ramp(aside, 20, 10)
    return -23.5 + front - back


def paint_scalp(canvas: Canvas, vault: Shape) -> None:
    canvas.fill(vault.grown(canvas.vary(3.2, 0.2)), canvas.vary(105, 0.2))


def paint_skull(canvas: Canvas, vault: Shape) -> None:
    rng = canvas.rng
    shell = canvas.surface(vault, canvas.vary(2.3, 0.15))
    above_floor = ramp(shell.z - floor_height(shell.x, shell.y), 1.5, 4.5)
    suture = _sutures(shell, rng)
    bone = (1 - rng.uniform(0.4, 0.85) * suture) * (0.3 + 0.7 * above_floor)
    # The thick occipital bone and the brow scatter even where the beam grazes them.
    rough = np.maximum(ramp(shell.y, -18, -28) * ramp(shell.z, 12, 0), rng.uniform(0, 0.8) * ramp(shell.z, 20, 8))
    facing = np.maximum(shell.facing, canvas.vary(0.7, 0.2) * rough)
    canvas.reflect(shell._replace(facing=facing), canvas.vary(310), bone, matt=0.2, gloss=1, patchy=0.05)
    solid = shell.cover * (1 - suture) * above_floor
    canvas.loss.ravel()[shell.voxels] += solid * (0.015 + canvas.vary(0.13, 0.35) * (1 - shell.facing**2) ** 2)
    canvas.ringing.ravel()[shell.voxels] += shell.cover * above_floor * shell.facing**3
    core = shell.cover > 0.6
    canvas.structures.ravel()[shell.voxels[core]] = np.where(suture[core] > 0.5, Structure.SUTURE, Structure.SKULL)

    for side in (-1, 1):
        petrous = [(7, -2, -23, 2.5, 3, 3), (13, -8, -20.5, 3.5, 5, 4.5), (19, -14, -18.5, 3, 5, 4.5)]
        sphenoid_wing = [(4, 9, -15, 1.5, 1.5, 1.5), (12, 12.5, -14.5, 1.5, 1.3, 1.5), (21, 17, -13, 1.5, 1.6, 2)]
        ear_and_jaw = [(16, 4, -27, 2, 5, 3), (14, -8, -27, 2.5, 6, 4), (11, -19, -27, 2.5, 4, 3.5)]
        for knots, grey, loss in ((petrous, 185, 0.14), (sphenoid_wing, 175, 0.03), (ear_and_jaw, 150, 0.24)):
            path = np.array(knots) * (side, 1, 1, 1, 1, 1)
            path[:, :3] += rng.normal(0, 0.7, (len(path), 3))
            ridge = canvas.tube(path, rough_mm=0.5)
            canvas.fill(
                ridge, canvas.vary(grey), Structure.SKULL, soft_mm=1.5, mottled=0.2, loss=canvas.vary(loss, 0.3)
            )


def _sutures(shell: Surface, rng: np.random.Generator) -> Floats:
    """1 in the gaps between the vault's bones."""
    x, y, z = np.abs(shell.x), shell.y, shell.z
    coronal = np.abs(y - rng.normal(15, 1.5) + 0.1 * z)
    lambdoid = np.abs(y + rng.normal(25, 1.5) + 0.55 * z)
    squamous = np.abs(z + rng.normal(8, 1.5) + 0.012 * y**2) + 3 * ramp(np.abs(y + 3), 16, 20)
    sagittal = x * 0.6 + 4 * ramp(z, 6, 0) * (y < 0)
    fontanelle = 0.5 * (x + coronal) - 2.5
    gap = np.minimum.reduce([coronal, lambdoid, squamous + 0.6, sagittal, fontanelle])
    half_width = rng.uniform(0.6, 1.2)
    return ramp(gap, half_width + 0.6, half_width - 0.4)
