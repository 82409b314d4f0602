"""Training a policy, with progress, curves and checkpoints."""

import csv
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from tqdm import tqdm

from sonoguide.agents.checkpoint import checkpoint_about, load_checkpoint, save_checkpoint
from sonoguide.agents.cloning import clone
from sonoguide.agents.learners import export, make_learner
from sonoguide.agents.policy import LearnedPolicy
from sonoguide.agents.prober import prober
from sonoguide.agents.settings import Settings
from sonoguide.files import SonoguideError, StrPath, refuse_existing, written_whole
from sonoguide.geometry import PLANE_TOLERANCE, STANDARD_PLANES, Floats
from sonoguide.imaging.pose_ranges import sample_poses
from sonoguide.pyenv.error_model import ErrorModel
from sonoguide.pyenv.sb3 import BatchedVecEnv
from sonoguide.pyenv.task import Transition, sign_reward, tolerances_away
from sonoguide.scans.scan import Scan

POLICY_FILE, CHECKPOINT_FILE = "policy.safetensors", "checkpoint.safetensors"

_ENV_IDS = {"free": "sonoguide/FindPlane-v0", "belly": "sonoguide/ScanBelly-v0"}
_PHANTOMS = ("phantom:19", "phantom:22", "phantom:25")
_CURVES = ("success", "false_arrival", "offset_mm", "tilt_deg", "length", "return")
_POINTS_ON_A_CURVE = 50
_CHECKPOINT_EVERY_S = 30.0


def patient_reward(step: Transition) -> Floats:
    """The default reward with cheaper steps, and a smooth edge to success, whose gradient is far less noisy."""
    worst = np.max(np.stack(step.after, axis=-1) / PLANE_TOLERANCE, axis=-1)
    gained = tolerances_away(step.before) - tolerances_away(step.after)
    return 0.05 * gained - 0.002 + step.stopped * np.tanh(3 * (1 - worst)) - 0.5 * step.timed_out


def train(
    settings: Settings,
    out: StrPath,
    scans: Sequence[Scan | StrPath] = (),
    *,
    resume: bool = False,
    progress: bool = True,
    **options: Any,
) -> LearnedPolicy:
    """Train into the folder `out`. `options` replace the environment's, which mix every plane, hand and start."""
    out = Path(out)
    about = asdict(settings) | {"scans": [getattr(scan, "name", str(scan)) for scan in scans]}
    curves = _curves_so_far(out, about) if resume else []
    if not resume:
        if (out / CHECKPOINT_FILE).exists():
            raise SonoguideError(f"{out} already holds a run; continue it with --resume, or choose another folder")
        for name in (POLICY_FILE, "curves.csv", "curves.png"):
            refuse_existing(out / name)
    envs = BatchedVecEnv(_ENV_IDS[settings.probe], settings.envs, **_mixed_task(settings, scans) | options)
    warm = settings.algorithm == "ppo" and settings.warm_start > 0
    learner = make_learner(settings.algorithm, envs, settings.seed + len(curves), warm)
    learner.set_logger(Logger(None, []))
    record = _Record(out, about, curves)
    record.init_callback(learner)
    if resume:
        load_checkpoint(out / CHECKPOINT_FILE, learner)
    else:
        out.mkdir(parents=True, exist_ok=True)
        if warm and isinstance(learner, PPO):
            clone(learner, prober, settings.warm_start, progress)
        record.save()
    total = settings.total_steps
    with tqdm(total=total, initial=learner.num_timesteps, unit="step", unit_scale=True, disable=not progress) as bar:
        record.bar = bar
        try:
            learner.learn(max(0, total - learner.num_timesteps), record, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
        finally:
            record.save()
    _plot(curves, out / "curves.png")
    return LearnedPolicy.load(out / POLICY_FILE)


def _mixed_task(settings: Settings, scans: Sequence[Scan | StrPath]) -> dict[str, Any]:
    own_targets = [*sample_poses("wide", 80, settings.seed, 0.6), *sample_poses("sphere", 30, settings.seed, 0.6)]
    return {
        "scans": scans or _PHANTOMS,
        "plane": [*STANDARD_PLANES] * 100 + own_targets,
        "start": ["wide"] * 16 + ["near"] * 2 + ["axial", "lost"],
        "hand": ["exact"] * 4 + ["human"] * 5 + ["slow"],
        "tracker": 0.6,
        "reward": sign_reward if settings.algorithm == "dqn" else patient_reward,
        "model": settings.model,
        "errors": settings.errors and ErrorModel.load(settings.errors),
    }


def _curves_so_far(out: Path, about: dict[str, Any]) -> list[dict[str, float]]:
    if not (out / CHECKPOINT_FILE).exists():
        raise SonoguideError(f"nothing to resume: {out} has no {CHECKPOINT_FILE}")
    stored = checkpoint_about(out / CHECKPOINT_FILE)
    for name in about.keys() - {"steps"}:
        if stored.get(name) != about[name]:
            raise SonoguideError(f"the run in {out} has {name} {stored.get(name)}, not {about[name]}; resume with that")
    return stored["curves"]


class _Record(BaseCallback):
    """Keeps the curves and the progress bar, and saves the run now and then."""

    bar: tqdm

    def __init__(self, out: Path, about: dict[str, Any], curves: list[dict[str, float]]) -> None:
        super().__init__()
        self._out, self._about, self._curves = out, about, curves
        self._episodes: list[tuple[float, ...]] = []
        self._saved_at = time.monotonic()

    def _on_step(self) -> bool:
        for row in np.flatnonzero(self.locals["dones"]):
            info = self.locals["infos"][row]
            false_arrival = not (info["is_success"] or info["TimeLimit.truncated"])
            ending = (info["is_success"], false_arrival, info["offset_mm"], info["tilt_deg"])
            self._episodes.append((*ending, info["episode"]["l"], info["episode"]["r"]))
        self.bar.update(self.num_timesteps - self.bar.n)
        since = self.num_timesteps - (self._curves[-1]["steps"] if self._curves else 0)
        if self._episodes and since >= (self.bar.total or 0) / _POINTS_ON_A_CURVE:
            point = dict(zip(_CURVES, np.mean(self._episodes, axis=0).round(4).tolist(), strict=True))
            self._curves.append({"steps": self.num_timesteps} | point)
            self._episodes.clear()
            self.bar.set_postfix_str(f"success {point['success']:.0%}, tilt {point['tilt_deg']:.1f} deg", refresh=False)
        if time.monotonic() - self._saved_at > _CHECKPOINT_EVERY_S:
            self.save()
        return True

    def save(self) -> None:
        save_checkpoint(self._out / CHECKPOINT_FILE, self.model, self._about | {"curves": self._curves})
        policy = export(self.model, self._about | {"steps": self.model.num_timesteps})
        policy.save(self._out / POLICY_FILE, replace=True)
        with written_whole(self._out / "curves.csv", replace=True) as partial, partial.open("w", newline="") as table:
            writer = csv.DictWriter(table, ("steps", *_CURVES))
            writer.writeheader()
            writer.writerows(self._curves)
        self._saved_at = time.monotonic()


def _plot(curves: list[dict[str, float]], path: Path) -> None:
    figure = Figure((11, 6), layout="constrained")
    for axes, name in zip(figure.subplots(2, 3, sharex=True).flat, _CURVES, strict=True):
        axes.plot([point["steps"] for point in curves], [point[name] for point in curves])
        axes.set_title(name.replace("_", " "))
    figure.supxlabel("environment steps")
    with written_whole(path, replace=True) as partial:
        figure.savefig(partial)
