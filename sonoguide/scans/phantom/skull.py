"""The vault with its sutures, and the bones of the skull's base."""

import numpy as np

from sonoguide.geometry import Floats
from sonoguide.scans.phantom.canvas import Canvas, Shape, Surface, ramp
from sonoguide.scans.phantom.growth import Biometry
from sonoguide.scans.phantom.noise import enlarged, halved, smooth_noise
from sonoguide.scans.phantom.structures import Structure

_HALF_LENGTH_MM = 37.0
# Ridges of the right side, as rows of (x, y, z, and three radii).
_PETROUS = [(7, -2, -23, 2.5, 3, 3), (13, -8, -20.5, 3.5, 5, 4.5), (19, -13, -19, 3, 5, 4.5)]
_SPHENOID_WING = [(4, 9, -15, 1.5, 1.5, 1.5), (12, 12.5, -14.5, 1.5, 1.3, 1.5), (21, 17, -13, 1.5, 1.6, 2)]
_UNDERSIDE = [(12, 15, -26, 2, 4, 4), (11, 4, -26, 2.5, 5, 5), (13, -8, -26, 3, 6, 5.5), (12, -18, -26, 2.5, 4, 3.5)]


def shape_vault(canvas: Canvas, biometry: Biometry) -> Shape:
    """The inside of the skull, out to mid-bone."""
    box = canvas.box((-35, -43, -36), (35, 46, 36))
    x, y, z = (halved(axis) for axis in canvas.coordinates(box))
    dome = _dome(canvas, biometry, *_askew(canvas.rng, x, y, z))
    rounding_mm = 1.5  # of the edge where the dome meets the floor
    distance = np.logaddexp(dome / rounding_mm, (floor_height(x, y) - z) / rounding_mm) * rounding_mm
    return Shape(box, enlarged(distance, canvas.grey[box].shape))


def _askew(rng: np.random.Generator, x: Floats, y: Floats, z: Floats) -> tuple[Floats, Floats, Floats]:
    """Coordinates in the skull's own frame, which is a little shifted and tilted from the brain's."""
    x, y, z = x - rng.normal(0, 0.3), y - rng.normal(0.7, 0.5), z - rng.normal(-0.3, 0.8)
    lean, twist, pitch, roll = rng.normal((0, 0, -0.035, 0), (0.025, 0.012, 0.035, 0.02)).tolist()
    return x + lean * z + twist * y, y, z + pitch * y + roll * x


def _dome(canvas: Canvas, biometry: Biometry, x: Floats, y: Floats, z: Floats) -> Floats:
    """Distances from an egg of the right width, with this head's own bulges."""
    rng = canvas.rng
    width = (biometry.biparietal / 2 - 2.6) * (1 - rng.uniform(0, 0.09) * y / _HALF_LENGTH_MM)  # narrower at the brow
    # The bones are flatter than the whole, and meet at an angle at the coronal suture.
    width = width + rng.uniform(0, 1.5) * (np.exp(-np.abs(y - 14) / 6) - 0.7 * np.exp(-(((y - 27) / 7) ** 2)) - 0.15)
    back_fossa = np.exp(-((x / 15) ** 2) - ((y + 30) / 12) ** 2 - ((z + 21) / 9) ** 2)
    height = np.where(z > 0, np.float32(canvas.vary(27.5, 0.06)), np.float32(35))
    xx, yy, zz = (x / width) ** 2, (y / _HALF_LENGTH_MM) ** 2, (z / height) ** 2
    axial, coronal, sagittal = rng.uniform((-0.18, 0, -0.05), (0.08, 0.18, 0.25)).tolist()
    pinch = axial * xx * yy + (coronal * xx + sagittal * yy) * zz * (z > 0)
    squared = xx + yy + zz
    distance = (np.sqrt(squared) - 1 + pinch) * (27 + 9 * yy / (squared + 1e-6))
    bumps = smooth_noise(rng, distance.shape, (7 / canvas.step_mm,) * 3)
    return distance - 0.6 * (biometry.cisterna_magna - 6) * back_fossa + 0.45 * bumps


def floor_height(x: Floats, y: Floats) -> Floats:
    """The skull's base, which steps down from the front fossa to the middle and the back ones."""
    aside = np.abs(x)
    front = ramp(y - 0.3 * aside, 7, 12) * (5.5 + 3.5 * ramp(aside, 2, 9))
    back = ramp(y + 0.8 * aside, 3, -7) * 7 * ramp(aside, 20, 10)
    return -23.5 + front - back


def paint_scalp(canvas: Canvas, vault: Shape) -> None:
    canvas.fill(vault.grown(canvas.vary(3.4, 0.25)), canvas.vary(115, 0.2), soft_mm=1.2, mottled=0.15)


def paint_skull(canvas: Canvas, vault: Shape) -> None:
    _paint_shell(canvas, vault)
    for side in (-1, 1):
        for knots, grey, loss in ((_PETROUS, 230, 0.13), (_SPHENOID_WING, 210, 0.03), (_UNDERSIDE, 200, 0.2)):
            path = np.array(knots) * (side, 1, 1, 1, 1, 1)
            path[:, :3] += canvas.rng.normal(0, 0.7, (len(path), 3))
            ridge, echo = canvas.tube(path, rough_mm=0.7), canvas.vary(grey)
            canvas.fill(ridge, echo, Structure.SKULL, soft_mm=1.5, mottled=0.25, loss=canvas.vary(loss, 0.3))


def _paint_shell(canvas: Canvas, vault: Shape) -> None:
    """Bone is bright and rings where the beam meets it squarely, and casts a shadow where the beam grazes it."""
    rng = canvas.rng
    shell = canvas.surface(vault, canvas.vary(2.35, 0.18))
    above_floor = ramp(shell.z - floor_height(shell.x, shell.y), 1.5, 4.5)
    occiput = ramp(shell.y, -18, -28) * ramp(shell.z, 12, 0)
    suture, wobble = _sutures(shell, rng), canvas.wobble.take(shell.voxels)

    bone = (1 - rng.uniform(0.45, 0.9) * suture) * (0.3 + 0.7 * above_floor)
    rough = np.maximum(occiput, rng.uniform(0, 0.8) * ramp(shell.z, 20, 8))  # it scatters at any angle
    facing = np.maximum(shell.facing, canvas.vary(0.7, 0.2) * rough)
    uneven = shell._replace(cover=shell.cover ** (1 + 0.3 * wobble.clip(-1.5, 3)), facing=facing)
    grey = canvas.vary(370) * (1 - canvas.vary(0.4, 0.4) * ramp(np.abs(shell.x), 17, 5) * (1 - occiput))
    canvas.reflect(uneven, grey, bone, matt=0.15, gloss=1, patchy=0.11)

    grazed = canvas.vary(0.23, 0.35) * (1 - shell.facing**2) ** 1.5 * (1 - 0.7 * occiput)
    orbital_roof = canvas.vary(0.05, 0.5) * (1 - above_floor) * ramp(shell.y, 14, 20)
    canvas.loss.ravel()[shell.voxels] += shell.cover * ((1 - suture) * above_floor * (0.02 + grazed) + orbital_roof)
    ringing = shell.facing**3 * (1 - 0.35 * (shell.x > 0)) * (1 + 0.3 * suture + 0.08 * wobble)
    canvas.ringing.ravel()[shell.voxels] += shell.cover * above_floor * ringing
    core = shell.cover > 0.6
    canvas.structures.ravel()[shell.voxels[core]] = np.where(suture[core] > 0.5, Structure.SUTURE, Structure.SKULL)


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
