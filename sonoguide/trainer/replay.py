"""A recorded attempt, moment by moment."""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from sonoguide.geometry import Floats
from sonoguide.guidance.instructions import Instruction, Motion, Status
from sonoguide.trainer.case import Case
from sonoguide.trainer.records import Records


class Moment(NamedTuple):
    pose: Floats
    gain_db: float
    instruction: Instruction | None  # without its amount and closeness


class Replay:
    def __init__(self, records: Records, attempt: int) -> None:
        self.attempt, setting, self._samples = records.attempt(attempt)
        self.case = Case.from_json(setting)

    def at(self, seconds: float) -> Moment:
        """What was on the screen then."""
        if not (count := bisect_right(self._samples, seconds, key=lambda sample: sample[0])):
            return Moment(self.case.start, 0.0, None)
        sample = self._samples[count - 1][1]
        shown = sample["status"] and Instruction(
            Status(sample["status"]), sample["motion"] and Motion[sample["motion"]]
        )
        return Moment(np.array(sample["pose"]), sample["gain_db"], shown)
