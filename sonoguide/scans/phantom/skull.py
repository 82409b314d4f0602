"""The vault with its sutures, and the bones of the skull's base."""

import numpy as np

from sonoguide.geometry import SKULL_RADII_MM, Floats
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
        for at, centre, sd in zip((x, y, z), (0, 0.7, -0.3), (0.3, 0.5, 0.8), strict=True)
    )
    x, z = (
        x + rng.normal(0, 0.025) * z + rng.normal(0, 0.012) * y,
        z + rng.normal(-0.035, 0.035) * y + rng.normal(0, 0.02) * x,
    )
    length = float(SKULL_RADII_MM[1]) - 0.5
    width = (biometry.biparietal / 2 - 2.6) * (1 - rng.uniform(0, 0.09) * y / length)  # narrower at the brow
    # The bones are flatter than the whole, and meet at an angle at the coronal suture.
    width = width + rng.uniform(0, 1.5) * (np.exp(-np.abs(y - 14) / 6) - 0.7 * np.exp(-(((y - 27) / 7) ** 2)) - 0.15)
    back_fossa = np.exp(-((x / 15) ** 2)) * np.exp(-(((y + 30) / 12) ** 2) - ((z + 21) / 9) ** 2)
    upper = z > 0
    height = np.where(upper, np.float32(canvas.vary(27.5, 0.06)), np.float32(35))
    x, y, z = (x / width) ** 2, (y / length) ** 2, (z / height) ** 2
    radius = np.sqrt(x + y + z)
    squareness = (
        rng.uniform(-0.18, 0.08) * x * y + (rng.uniform(0, 0.18) * x + rng.uniform(-0.05, 0.25) * y) * z * upper
    )
    distance = (radius - 1 + squareness) * (27 + 9 * y / (radius**2 + 1e-6))
    distance -= biometry.cisterna_magna * 0.3 * back_fossa
    distance += 0.45 * smooth_noise(rng, distance.shape, (7 / canvas.step_mm,) * 3)
    distance = np.logaddexp(distance / 1.5, (floor - halved(canvas.coordinates(box)[2])) / 1.5) * 1.5
    return Shape(box, enlarged(distance, canvas.grey[box].shape))


def floor_height(x: Floats, y: Floats) -> Floats:
    """The skull's base, which steps down from the front fossa to the middle and the back ones."""
    aside = np.abs(x)
    front = ramp(y - 0.3 * aside, 7, 12) * (5.5 + 3.5 * ramp(aside, 2, 9))
    back = ramp(y + 0.8 * aside, 3, -7) * 7 * ramp(aside, 20, 10)
    return -23.5 + front - back


def paint_scalp(canvas: Canvas, vault: Shape) -> None:
    canvas.fill(vault.grown(canvas.vary(3.4, 0.25)), canvas.vary(115, 0.2), soft_mm=1.2, mottled=0.15)


def paint_skull(canvas: Canvas, vault: Shape) -> None:
    rng = canvas.rng
    shell = canvas.surface(vault, canvas.vary(2.35, 0.18))
    above_floor = ramp(shell.z - floor_height(shell.x, shell.y), 1.5, 4.5)
    suture = _sutures(shell, rng)
    bone = (1 - rng.uniform(0.45, 0.9) * suture) * (0.3 + 0.7 * above_floor)
    thinness = 1 + 0.3 * canvas.wobble.take(shell.voxels).clip(-1.5, 3)
    # The thick occipital bone and the brow scatter even where the beam grazes them.
    occiput = ramp(shell.y, -18, -28) * ramp(shell.z, 12, 0)
    rough = np.maximum(occiput, rng.uniform(0, 0.8) * ramp(shell.z, 20, 8))
    facing = np.maximum(shell.facing, canvas.vary(0.7, 0.2) * rough)
    canvas.reflect(
        shell._replace(cover=shell.cover**thinness, facing=facing),
        canvas.vary(370) * (1 - canvas.vary(0.4, 0.4) * ramp(np.abs(shell.x), 17, 5) * (1 - occiput)),
        bone,
        matt=0.15,
        gloss=1,
        patchy=0.11,
    )
    solid = shell.cover * (1 - suture) * above_floor
    canvas.loss.ravel()[shell.voxels] += solid * (
        0.02 + canvas.vary(0.23, 0.35) * (1 - shell.facing**2) ** 1.5 * (1 - 0.7 * occiput)
    )
    canvas.loss.ravel()[shell.voxels] += (
        shell.cover * (1 - above_floor) * ramp(shell.y, 14, 20) * canvas.vary(0.05, 0.5)
    )
    canvas.ringing.ravel()[shell.voxels] += (
        shell.cover
        * above_floor
        * shell.facing**3
        * (1 - 0.35 * (shell.x > 0))
        * (1 + 0.3 * suture + 0.08 * canvas.wobble.take(shell.voxels))
    )
    core = shell.cover > 0.6
    canvas.structures.ravel()[shell.voxels[core]] = np.where(suture[core] > 0.5, Structure.SUTURE, Structure.SKULL)

    for side in (-1, 1):
        petrous = [(7, -2, -23, 2.5, 3, 3), (13, -8, -20.5, 3.5, 5, 4.5), (19, -13, -19, 3, 5, 4.5)]
        sphenoid_wing = [(4, 9, -15, 1.5, 1.5, 1.5), (12, 12.5, -14.5, 1.5, 1.3, 1.5), (21, 17, -13, 1.5, 1.6, 2)]
        ear_and_jaw = [
            (12, 15, -26, 2, 4, 4),
            (11, 4, -26, 2.5, 5, 5),
            (13, -8, -26, 3, 6, 5.5),
            (12, -18, -26, 2.5, 4, 3.5),
        ]
        for knots, grey, loss in ((petrous, 230, 0.13), (sphenoid_wing, 210, 0.03), (ear_and_jaw, 200, 0.2)):
            path = np.array(knots) * (side, 1, 1, 1, 1, 1)
            path[:, :3] += rng.normal(0, 0.7, (len(path), 3))
            ridge = canvas.tube(path, rough_mm=0.7)
            canvas.fill(
                ridge, canvas.vary(grey), Structure.SKULL, soft_mm=1.5, mottled=0.25, loss=canvas.vary(loss, 0.3)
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
