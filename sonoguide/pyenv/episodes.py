"""The batched simulation behind every form of both environments."""

import numpy as np

from sonoguide.files import SonoguideError
from sonoguide.geometry import (
    Bools,
    Floats,
    Pixels,
    PlaneErrors,
    facing_other_way,
    invert,
    limit_step,
    move_from_vector,
    move_to_plane,
    plane_errors,
    twin,
    vector_from_move,
)
from sonoguide.imaging import belly
from sonoguide.imaging.effects import ultrasound
from sonoguide.imaging.pose_ranges import random_vectors, sample_poses
from sonoguide.imaging.source import BuiltInSource
from sonoguide.pyenv.observation import OBSERVATION_SIZE, Observer, read_actions, target_pose
from sonoguide.pyenv.sensors import SimulatedLocator, locate_frames, open_model
from sonoguide.pyenv.task import Task, Transition
from sonoguide.scans.names import open_scan
from sonoguide.scans.scan import IMAGE_SIZE, MM_PER_PIXEL, Scan

_LOST_MM = (30.0, 40.0)  # how far along its normal a lost start lies from the middle of a head of size 1
_GAIN_DB = (-5.0, 3.0)
_DRIFT = np.repeat([0.05, 0.1], 3)  # a step's standard deviation on each axis, in mm and degrees
_JERK_CHANCE, _JERK_MM, _JERK_DEG = 0.01, 5.0, 10.0


class Episodes:
    """`count` episodes side by side. Each method takes an array of the indices of the `rows` to work on.

    `begin` and `act` change the world; `look` then brings `images` and `observations` up to date, so that one pass of
    the pose model serves episodes that have just begun and episodes that have just moved.
    """

    def __init__(self, count: int, probe: str, task: Task) -> None:
        if count < 1:
            raise SonoguideError(f"the number of environments must be 1 or more, not {count}")
        self.task, self.on_belly, self.every = task, probe == "belly", np.arange(count)
        self.rng = np.random.default_rng()
        self._observer = Observer(count, probe, task.errors)
        self.scans = [open_scan(name) for name in task.scan_names]
        if not self.scans:
            raise SonoguideError("the list of scans is empty; leave it out to use the phantom")
        self._list_targets()
        self._simulated = SimulatedLocator(count, self._observer.belief.errors) if task.simulated else None
        self._model = None if task.simulated or task.observation == "image" else open_model(task.model)
        self._fetal_motion = float(self.on_belly) if task.fetal_motion is None else task.fetal_motion

        self.poses, self.targets, self._head_from_world, self._probes = np.tile(np.eye(4), (4, count, 1, 1))
        self.scan_index, self.steps = np.zeros((2, count), int)
        self.mirrored, self.stopped, self._tracked = np.zeros((3, count), bool)
        self.face_mm, self._gain_db = np.zeros((2, count))
        self._advised, self._made = np.zeros((2, count, 6))
        self._hands, self._errors = np.zeros((2, count, 4))
        self.observations = np.zeros((count, OBSERVATION_SIZE), np.float32)
        self.images = np.zeros((count, IMAGE_SIZE, IMAGE_SIZE), np.uint8)

    def _list_targets(self) -> None:
        """For each scan and plane: the true target, what the belief is told, and whether that grows with the head."""
        shape = (len(self.scans), len(self.task.planes))
        self._true_targets, self._told_targets = np.empty((2, *shape, 4, 4))
        self._grows, self._anatomical = np.zeros((2, *shape), bool)
        self._sizes = np.array([scan.size for scan in self.scans])
        for at in np.ndindex(shape):
            scan, plane = self.scans[at[0]], self.task.planes[at[1]]
            self._true_targets[at] = self._told_targets[at] = (
                scan.plane(plane) if isinstance(plane, str) else target_pose(plane)
            )
            if isinstance(plane, str):
                self._anatomical[at], self._grows[at] = plane in scan.planes, plane not in scan.planes
            if self._grows[at]:
                self._told_targets[at] = target_pose(plane)

    def errors(self, rows: np.ndarray) -> PlaneErrors:
        return PlaneErrors(*self._errors[rows].T)

    def moves_made(self, rows: np.ndarray) -> Floats:
        """The last moves (N, 4, 4), as a tracker would report them."""
        return move_from_vector(self._made[rows])

    def begin(self, rows: np.ndarray) -> None:
        rng, count = self.rng, len(rows)
        at = rng.integers(len(self.scans), size=count), rng.integers(len(self.task.planes), size=count)
        mirrored, other_way = rng.random((2, count)) < 0.5
        starts = twin(facing_other_way(self._sample_starts(self._sizes[at[0]]), other_way), mirrored)
        mirror_target = mirrored & self._anatomical[at]
        self.targets[rows] = targets = twin(self._true_targets[at], mirror_target)
        self._observer.reset(rows, twin(self._told_targets[at], mirror_target), self._grows[at])
        self.scan_index[rows], self.mirrored[rows] = at[0], mirrored
        self._hands[rows] = rng.choice(self.task.hands, count)
        self._tracked[rows] = rng.random(count) < self.task.tracker
        self.steps[rows], self.stopped[rows], self._advised[rows], self._made[rows] = 0, False, 0, 0
        self._head_from_world[rows], self._probes[rows] = np.eye(4), starts
        if self.on_belly:
            head_from_belly, face_mm = belly.place_fetus(starts @ move_to_plane(starts, targets), rng)
            self._head_from_world[rows], self.face_mm[rows] = head_from_belly, face_mm
            self._probes[rows] = belly.set_down(invert(head_from_belly) @ starts, face_mm)
            self._gain_db[rows] = rng.uniform(*_GAIN_DB, count)
        if self._simulated:
            self._simulated.begin(rows, rng)
        self._measure(rows)

    def _sample_starts(self, sizes: Floats) -> Floats:
        starts = np.empty((len(sizes), 4, 4))
        kinds = self.rng.choice(self.task.starts, len(sizes))
        for kind in np.unique(kinds):
            size = sizes[kinds == kind]
            poses = sample_poses("wide" if kind == "lost" else kind, len(size), self.rng, size)
            if kind == "lost":
                height_mm = size * self.rng.uniform(*_LOST_MM, len(size)) * self.rng.choice((-1, 1), len(size))
                centres, normals = poses[:, :3, 3], poses[:, :3, 2]
                centres += (height_mm - np.vecdot(centres, normals))[:, None] * normals
            starts[kinds == kind] = poses
        return starts

    def act(self, rows: np.ndarray, actions: Floats) -> tuple[Floats, Bools, Bools]:
        """Apply continuous actions (N, 7). Returns the rewards, and which episodes terminated and were truncated."""
        advised, stopped = read_actions(actions)
        least, most, *tremble = self._hands[rows].T
        share = self.rng.uniform(least, most)[:, None]
        made = limit_step(share * advised + np.repeat(tremble, 3, axis=0).T * self.rng.normal(size=advised.shape))
        made[stopped] = 0
        before = self._probes[rows]
        if self.on_belly:
            self._probes[rows] = belly.step_probe(before, move_from_vector(made), self.face_mm[rows])
            made = vector_from_move(invert(before) @ self._probes[rows])
        else:
            self._probes[rows] = before @ move_from_vector(made)
        if self._fetal_motion:
            self._move_fetus(rows[~stopped])
        errors_before = self.errors(rows)
        self._measure(rows)
        self._advised[rows], self._made[rows], self.stopped[rows] = advised, made, stopped
        self.steps[rows] += 1
        timed_out = ~stopped & (self.steps[rows] >= self.task.max_steps)
        rewards = self.task.reward(Transition(errors_before, self.errors(rows), made, stopped, timed_out))
        return np.broadcast_to(rewards, len(rows)).astype(float), stopped, timed_out

    def _move_fetus(self, rows: np.ndarray) -> None:
        rng, count = self.rng, len(rows)
        motion = _DRIFT * rng.normal(size=(count, 6))
        if (jerks := np.flatnonzero(rng.random(count) < _JERK_CHANCE)).size:
            motion[jerks] += np.hstack([random_vectors(rng, len(jerks), most) for most in (_JERK_MM, _JERK_DEG)])
        self._head_from_world[rows] = move_from_vector(self._fetal_motion * motion) @ self._head_from_world[rows]

    def _measure(self, rows: np.ndarray) -> None:
        self.poses[rows] = poses = self._head_from_world[rows] @ self._probes[rows]
        self._errors[rows] = np.stack(plane_errors(poses, self.targets[rows]), axis=-1)

    def grips(self, rows: np.ndarray) -> Floats:
        """How each probe is held on the belly."""
        return belly.grip_for(self._probes[rows], self.face_mm[rows])

    def look(self, rows: np.ndarray) -> None:
        if not len(rows):
            return
        if self._model or self.task.observation != "belief":
            images = self.take_images(rows, self.rng)
        if self.task.observation != "belief":
            self.images[rows] = images
        if self._model:
            located = locate_frames(self._model, images, MM_PER_PIXEL, self._observer.flip_numbers(rows))
        elif self._simulated:
            contact = belly.contact(self.grips(rows)) if self.on_belly else np.ones(len(rows))
            sizes = self._sizes[self.scan_index[rows]]
            located = self._simulated.locate(rows, self.poses[rows], sizes, contact, self.rng)
        else:
            return
        self.observations[rows], _ = self._observer.observe(
            rows, located, self._advised[rows], self._made[rows], self._tracked[rows]
        )

    def take_images(self, rows: np.ndarray, rng: np.random.Generator) -> Pixels:
        indices = self.scan_index[rows]
        if (indices == indices[0]).all():
            return self._images_of(self.scans[indices[0]], rows, rng)
        images = np.empty((len(rows), IMAGE_SIZE, IMAGE_SIZE), np.uint8)
        for index in np.unique(indices):
            images[indices == index] = self._images_of(self.scans[index], rows[indices == index], rng)
        return images

    def _images_of(self, scan: Scan, rows: np.ndarray, rng: np.random.Generator) -> Pixels:
        source, poses = self.task.source or BuiltInSource(), twin(self.poses[rows], self.mirrored[rows])
        if not self.on_belly:
            return source.slice(scan, poses, IMAGE_SIZE, MM_PER_PIXEL)
        beam = belly.beam_for(self.grips(rows), self.face_mm[rows], self._gain_db[rows])
        return ultrasound(scan, poses, beam, rng=rng, source=source)
