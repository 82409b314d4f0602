"""What a learner chooses from: how much help, how hard a case, and the planes' names."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Level:
    title: str
    summary: str
    target: bool = False  # the target plane, in the 3D view
    force: bool = False
    arrows: bool = False  # with instructions and the meter, all the time
    hints: bool = False  # the same for a moment, on request
    aids: bool = True  # the 3D view and the names of structures


LEVELS = {
    "full": Level("Full guidance", "The target, arrows and force", target=True, force=True, arrows=True),
    "arrows": Level("Arrows only", "Instructions, but no target or force", arrows=True),
    "hints": Level("Hints", "On your own, with a hint when you ask", hints=True),
    "exam": Level("Exam", "The picture alone: no help, no 3D view", aids=False),
}


@dataclass(frozen=True)
class Difficulty:
    title: str
    summary: str
    start_deg: float  # the probe starts between half of this and this far from the target
    start_mm: float


DIFFICULTIES = {
    "easy": Difficulty("Easy", "Start near the plane", 14, 8),
    "medium": Difficulty("Medium", "Start on an oblique view", 28, 14),
    "hard": Difficulty("Hard", "Start far off, at the head's edge", 45, 24),
}

# The title of each standard plane, and what a good picture of it shows.
PLANE_NOTES = {
    "tv": ("Transventricular (TV)", "Frontal horns, cavum and the atrium with its choroid plexus; no cerebellum"),
    "tt": ("Transthalamic (TT)", "Frontal horns, cavum and both thalami; no cerebellum"),
    "tc": ("Transcerebellar (TC)", "Cavum, thalami, cerebellum and cisterna magna"),
}


def plane_notes(name: str) -> tuple[str, str]:
    return PLANE_NOTES.get(name, (name, "A plane that your teacher saved"))


def short_title(plane: str) -> str:
    return plane.upper() if plane in PLANE_NOTES else plane
