"""One attempt at a plane, from the first picture to the score. It knows nothing of the page."""

import time
from collections.abc import Callable

import numpy as np

from sonoguide.agents.guide import Advice, Guide
from sonoguide.geometry import Floats, geodesic_deg, invert
from sonoguide.guidance.instructions import Instruction, Instructor
from sonoguide.imaging.belly import BELLY_RADIUS_MM
from sonoguide.imaging.effects import ultrasound
from sonoguide.pose_model.model import PoseModel
from sonoguide.scans.scan import MM_PER_PIXEL, Scan
from sonoguide.trainer.case import Case
from sonoguide.trainer.levels import DIFFICULTIES, LEVELS
from sonoguide.trainer.records import Effort, Records, Task
from sonoguide.trainer.scoring import Score, score

HINT_S = 6.0

_SAMPLE_S = 0.1
_TREMOR = 2.0  # millimetres or degrees: the path is measured in strides this long, so a shaking hand adds nothing
_STILL_FRAMES = 20  # more pictures from one spot teach the guide nothing, so an idle tab costs nothing


class Exercise:
    """Call `move` for each input, and `tick` many times a second. Only the score sees the true pose."""

    def __init__(
        self,
        task: Task,
        scan: Scan,
        model: PoseModel,
        records: Records,
        seed: int | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.task, self.scan, self.level = task, scan, LEVELS[task.level]
        self._rng = np.random.default_rng(seed)
        self.case = Case.draw(scan, task.plane, DIFFICULTIES[task.difficulty], self._rng)
        self.pose = self._guided_pose = self._measured_pose = self.case.start
        self.gain_db = 0.0
        self.frozen = False
        self.effort = Effort()
        self.score: Score | None = None
        self.advice: Advice | None = None
        self.instruction: Instruction | None = None  # what the learner may see now

        plane = self.case.target if task.plane in scan.planes else task.plane
        self._guide = Guide(plane, "belly", model) if self.level.arrows or self.level.hints else None
        self._instructor = Instructor(self.case.face_mm, BELLY_RADIUS_MM)
        self._still_frames = 0
        self._records, self._clock = records, clock
        self._started_s = self._hint_until_s = self._sampled_s = clock()
        self._recorded: object = None
        self.attempt = records.begin(task, self.case.to_json())
        self._record()

    def move(self, hand: Floats) -> None:
        """Make a hand motion, unless the picture is frozen."""
        if not self.frozen:
            self.pose = self.case.moved(self.pose, hand)
            self._measure_path(_TREMOR)

    def tick(self) -> None:
        """Ask the guide, and keep the record up to date."""
        if self.frozen:
            return
        now_s = self._clock()
        self.effort.seconds = now_s - self._started_s
        if self._guide:
            instruction = self._instructor.update(self._ask(self._guide), now_s)
            self.instruction = instruction if self.level.arrows or now_s < self._hint_until_s else None
        if now_s - self._sampled_s >= _SAMPLE_S:
            self._record()

    def hint(self) -> None:
        """Show the guidance for a moment, where the level allows it. Each hint is counted."""
        if self.level.hints and not self.frozen and self._clock() >= self._hint_until_s:
            self._hint_until_s = self._clock() + HINT_S
            self.effort.hints += 1
            self._record(always=True)

    def freeze(self, frozen: bool = True) -> None:
        """The time runs to the last freeze, through any earlier ones."""
        if self.score is None and frozen != self.frozen:
            self.effort.seconds = self._clock() - self._started_s
            self.frozen, self.instruction = frozen, None
            self._measure_path(0)
            self._record(always=True)

    def hand_in(self) -> Score:
        """Score the picture as it stands, which ends the attempt."""
        if self.score is None:
            self.freeze()
            result = score(self.pose, self.case.target)
            self._record(result, always=True)
            self.score = result
        return self.score

    def _measure_path(self, least: float) -> None:
        shift_mm = float(np.linalg.norm(self.case.face(self.pose) - self.case.face(self._measured_pose)))
        turn_deg = float(geodesic_deg(self._measured_pose, self.pose))
        if max(shift_mm, turn_deg) >= least:
            self.effort.path_mm += shift_mm
            self.effort.turned_deg += turn_deg
            self._measured_pose = self.pose

    def _ask(self, guide: Guide) -> Advice:
        moved = invert(self._guided_pose) @ self.pose
        self._still_frames = self._still_frames + 1 if np.allclose(moved, np.eye(4)) else 0
        if self.advice is None or self._still_frames < _STILL_FRAMES:
            image = ultrasound(
                self.scan, self.case.in_scan(self.scan, self.pose), self.case.beam(self.pose), rng=self._rng
            )
            self.advice, self._guided_pose = guide.step(image, MM_PER_PIXEL, moved), self.pose
        return self.advice

    def _record(self, result: Score | None = None, *, always: bool = False) -> None:
        shown = self.instruction
        sample = {
            "pose": self.pose.round(5).tolist(),
            "gain_db": self.gain_db,
            "status": shown and shown.status.value,
            "motion": shown and shown.motion and shown.motion.name,
        }
        if always or sample != self._recorded:
            self._records.add(self.attempt, self.effort, sample, result)
            self._recorded, self._sampled_s = sample, self._clock()


def warm_up(scan: Scan, model: PoseModel) -> None:
    """Compile and build all that an exercise uses, so that the first learner is not timed while that happens."""
    case = Case.draw(scan, "tv", DIFFICULTIES["easy"], np.random.default_rng(0))
    case.picture(scan, case.start)
    Guide("tv", "belly", model).step(scan.slice(case.target), MM_PER_PIXEL)
