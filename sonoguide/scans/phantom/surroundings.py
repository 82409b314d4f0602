"""What lies around the skull: the womb, and the fetus's face, neck and limbs."""

import numpy as np

from sonoguide.scans.phantom.canvas import Canvas, ramp
from sonoguide.scans.phantom.noise import enlarged, halved, smooth_noise
from sonoguide.scans.phantom.structures import Structure


def paint_womb(canvas: Canvas) -> None:
    """Fluid about the head, within a layered wall that bears a placenta on one side."""
    rng = canvas.rng
    x, y, z = (halved(axis) for axis in np.ix_(*canvas.axes))
    shape, per_mm = (x.size, y.size, z.size), 0.5 / canvas.step_mm
    swell = smooth_noise(rng, shape, (28 * per_mm,) * 3)
    radii = rng.uniform((27, 39, 32), (34, 66, 66)).tolist()
    centre = (rng.uniform(-1, 1, 3) * (np.array(radii) - (28, 40, 32)) * (1, 0.8, 0.6)).tolist()
    squared = sum(((at - c) / r) ** 2 for at, c, r in zip((x, y, z), centre, radii, strict=True))
    into_wall = (np.sqrt(squared) - 1) * radii[0] + 3.2 * swell

    layer = ((into_wall + 0.6 * np.abs(x)) * 2 + 100).astype(np.intp)
    layers = smooth_noise(rng, (600,), (rng.uniform(3, 7),)).take(layer, mode="clip")
    streaks = smooth_noise(rng, shape, (2 * per_mm, 9 * per_mm, 9 * per_mm))
    muscle = canvas.vary(88, 0.25) * (1 + rng.uniform(0.08, 0.22) * layers + rng.uniform(0.08, 0.2) * streaks)
    toward = rng.normal(size=3).tolist()
    placenta = ramp(toward[0] * x + toward[1] * y + toward[2] * z + 8 * swell, 0, 10) * ramp(into_wall, 24, 18)
    wall = muscle + placenta * (canvas.vary(108, 0.2) * (1 + 0.05 * streaks) - muscle)
    wall *= (
        1
        + 0.1 * np.roll(swell, 20, 1)
        + rng.uniform(0.2, 0.7) * ramp(x, -10, -40)
        + 0.35 * ramp(into_wall, 2.5, 0.5)
        - 0.2 * ramp(x, 0, 45)
    )
    fluid = rng.uniform(6, 24) + rng.uniform(0, 70) * ramp(x, -5, -35)  # the belly's wall sheds haze too
    canvas.grey = enlarged(fluid + ramp(into_wall, -0.6, 0.6) * (wall - fluid), canvas.shape)
    canvas.grey *= 1 + rng.uniform(0.05, 0.14) * canvas.mottle

    for _ in range(rng.integers(0, 3)):  # a forearm, or a loop of cord
        angle, girth = rng.uniform(0, 2 * np.pi), rng.uniform(4, 7)
        middle = np.array([rng.uniform(-20, 25), 47 * np.cos(angle), 40 * np.sin(angle)])
        reach = rng.normal(0, 9, 3)
        limb = canvas.tube([(*end, girth, girth, girth) for end in (middle - reach, middle + reach)], rough_mm=0.3)
        canvas.fill(limb, canvas.vary(95, 0.3), mottled=0.2)
        canvas.fill(limb.grown(1.4 - girth), 220, loss=0.1)


def paint_face_and_neck(canvas: Canvas) -> None:
    rng, flesh = canvas.rng, canvas.vary(95, 0.2)
    lean, bend = rng.normal(0, 4), rng.normal(-4, 5)
    neck = [(0, -11, -26, 21, 22, 15), (lean / 2, -13 + bend / 2, -42, 19, 20, 15), (lean, -12 + bend, -66, 32, 26, 18)]
    face = [(0, 17, -27, 23, 19, 17), (0, 20, -42, 16, 15, 13), (0, 37, -27, 5, 6, 7)]
    ears = [(side * 25, -6, -23, 3, 5, 8) for side in (-1, 1)]
    canvas.fill(canvas.blobs(neck + face + ears, rough_mm=0.3), flesh, mottled=0.25)

    for level in range(6):  # each vertebra has a body and two arches
        x, y, z = lean * level / 6, -11 + bend * level / 6, -34 - 4.5 * level
        centres = [(x, y + 3, z), (x - 5, y - 5, z), (x + 5, y - 5, z)]
        canvas.fill(canvas.blobs([(*centre, 2, 2.2, 1.5) for centre in centres]), 215, loss=0.1)
    nose = canvas.ellipsoid((0, 24, -24), (4.5, 9, 6), rough_mm=0.8)
    canvas.fill(nose, canvas.vary(220), soft_mm=2, mottled=0.25, loss=0.04)
    for z, half_width in ((-33, 12), (-45, 15)):  # the upper and lower jaws
        arch = [(half_width * t, 31 - 19 * t**2, z + 2 * t**2, 2.2, 2.5, 2.5) for t in np.linspace(-1, 1, 5)]
        canvas.fill(canvas.tube(arch, rough_mm=0.4), canvas.vary(210), soft_mm=1.2, mottled=0.2, loss=0.07)
    apart, ahead, height, radius = rng.normal((13, 25, -22, 6), (0.5, 0.8, 0.6, 0.25))
    for side in (-1, 1):
        eye = canvas.ellipsoid((side * apart, ahead, height), (radius,) * 3)
        canvas.fill(eye, 22, Structure.ORBIT)
        socket = canvas.surface(eye.grown(0.9), 1.2)
        canvas.reflect(socket, 220, ramp(socket.y, ahead + 6, ahead + 2), matt=0.4, gloss=2)
        canvas.loss.ravel()[socket.voxels] += 0.12 * socket.cover * ramp(side * socket.x, apart + 4, apart)
        lens = canvas.ellipsoid((side * apart, ahead + 3.6, height), (2, 1.3, 2), rough_mm=0)
        canvas.reflect(canvas.surface(lens, 0.6), 130, matt=0.4)
