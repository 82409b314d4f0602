"""The training loop."""

import copy
import csv
import itertools
import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import distributed, nn
from tqdm import tqdm

from sonoguide.files import SonoguideError, StrPath, refuse_existing, unused_path, written_whole
from sonoguide.geometry import locating_errors
from sonoguide.imaging.datasets.reader import SliceSet
from sonoguide.pose_model.atlas import PHANTOMS, Atlas, mean_head
from sonoguide.pose_model.labelled_pictures import LabelledPicture
from sonoguide.pose_model.model import SHIPPED_WEIGHTS, PoseModel, torch_device
from sonoguide.pose_model.network import Batch, PoseNetwork, fastest_dtype
from sonoguide.pose_model.storage import NETWORKS, read_model, write_model
from sonoguide.pose_model.training.batches import BatchMaker
from sonoguide.pose_model.training.checkpoint import restore_checkpoint, save_checkpoint
from sonoguide.pose_model.training.dice import Dice
from sonoguide.pose_model.training.heads import Variety
from sonoguide.pose_model.training.mean_shape import on_mean_shape
from sonoguide.pose_model.training.optimiser import optimisers_for
from sonoguide.pose_model.training.pictures import PlacedPictures
from sonoguide.pose_model.training.settings import PoseTraining
from sonoguide.scans.scan import Scan
from sonoguide.scans.threads import thread_count

FIRST_TRAINING_PHANTOM = 1_000_000  # seeds below this are never trained on

_CHECKPOINT_S = 60.0
_REPORT_STEPS = 50
_WARM_UP_STEPS = 40
_DECAY_SHARE = 0.6
_LAST_VIGOUR = 0.55  # heads and scanners grow plainer as the rate falls, which sharpens the answers
_PICTURES_PLACED_AT = (0.15, 0.4)  # shares of the run; first when the model can place them at all


def train_pose(
    out: StrPath,
    settings: PoseTraining,
    scans: Sequence[Scan] = (),
    pictures: Sequence[LabelledPicture] = (),
    device: str = "cpu",
    datasets: Sequence[SliceSet] = (),
) -> None:
    """Train a model and write it to `out`, with its curve beside it. The same call resumes an interrupted run.

    Under torchrun, every process makes its own images and the gradients are averaged.
    """
    out = Path(out)
    refuse_existing(out)
    if not (scans or datasets or settings.phantoms):
        raise SonoguideError("there is nothing to train on; name a scan or allow phantoms")
    if NETWORKS[settings.network].training_set_sizes and (pictures or datasets):
        raise SonoguideError(
            f"{settings.network} learns from sets of slices of one head; give it only scans or phantoms"
        )
    pictures = [picture for picture in pictures if picture.group != settings.leave_out_group]
    names = [scan.name for scan in scans] + [str(name) for data in datasets for name in np.unique(data.labels["scan"])]
    recipe = asdict(settings) | {
        "start_from": settings.start_from and Path(settings.start_from).name,
        "scans": names,
        "picture_folders": sorted({picture.collection for picture in pictures}),
    }
    checkpoint = out.with_name(out.name + ".checkpoint")
    with _process_group(device) as (rank, on):
        network, earlier, atlas = _first_model(settings)
        network.to(on, memory_format=torch.channels_last)  # type: ignore[call-overload]
        optimisers = optimisers_for(network, settings.rate or network.usual_rate)
        progress: dict[str, Any] = {"step": 0, "curve": []}
        if checkpoint.exists():
            progress = restore_checkpoint(checkpoint, network, optimisers, recipe)
        forward = nn.parallel.DistributedDataParallel(network) if distributed.is_initialized() else network
        phantoms = _phantoms(settings.phantoms, quiet=rank > 0)
        real = on_mean_shape(scans)
        maker = BatchMaker(real, phantoms, settings.phantom_share, Variety(), on, datasets, settings.sampling)
        if rank == 0 and not network.one_view:
            groups = {PHANTOMS: phantoms, "scans " + " ".join(sorted(scan.name for scan in scans)): real}
            atlas = Atlas(atlas.heads | {name: mean_head(group) for name, group in groups.items() if group})
        del real, phantoms
        placing_steps = [round(share * settings.steps) for share in _PICTURES_PLACED_AT]
        first, dtype, saved_at = progress["step"], fastest_dtype(on), -np.inf
        bar = tqdm(
            range(first, settings.steps), "training", settings.steps, initial=first, disable=rank > 0, mininterval=1
        )
        for step in bar:
            if rank == 0 and time.monotonic() - saved_at > _CHECKPOINT_S:
                save_checkpoint(checkpoint, network, optimisers, recipe, progress | {"step": step})
                saved_at = time.monotonic()
            if pictures and (step in placing_steps or (step == first and step > placing_steps[0])):
                maker.pictures = PlacedPictures(pictures, PoseModel(copy.deepcopy(network), device=str(on)))
            decay = min(1, (1 - step / settings.steps) / _DECAY_SHARE)
            maker.vigour = _LAST_VIGOUR + (1 - _LAST_VIGOUR) * decay
            batch = _next_batch(maker, network, Dice([settings.seed, rank, step], on), settings.batch)
            with torch.autocast(on.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
                outputs = forward(batch.images)
            loss = network.loss(outputs, batch)
            loss.backward()
            if not nn.utils.clip_grad_norm_(network.parameters(), 10).isfinite():
                raise SonoguideError(f"training diverged at step {step}; lower the learning rate")
            pace = min((step + 1) / _WARM_UP_STEPS, decay)
            for optimiser in optimisers:
                for group in optimiser.param_groups:
                    group["lr"] = optimiser.defaults["lr"] * pace
                optimiser.step()
                optimiser.zero_grad()
            if step % _REPORT_STEPS == 0 or step == settings.steps - 1:
                figures = _figures(network, outputs, loss, batch)
                progress["curve"].append({"step": step, **figures})
                bar.set_postfix(figures, refresh=False)
        if rank == 0:
            network.finish(batch.images)
            write_model(out, network, {"trained": [*earlier, recipe]}, atlas)
            _write_curve(unused_path(out.with_suffix(".csv")), progress["curve"])
            checkpoint.unlink(missing_ok=True)


@contextmanager
def _process_group(device: str) -> Iterator[tuple[int, torch.device]]:
    """This process's rank and device, having joined the others if torchrun started it."""
    if not distributed.is_torchelastic_launched():
        yield 0, torch_device(device)
        return
    on = torch_device(f"cuda:{os.environ['LOCAL_RANK']}" if device == "cuda" else device)
    distributed.init_process_group(distributed.get_default_backend_for_device(on))
    try:
        yield distributed.get_rank(), on
    finally:
        distributed.destroy_process_group()


def _first_model(settings: PoseTraining) -> tuple[PoseNetwork, list[dict[str, Any]], Atlas]:
    """The network to start from, the runs that made it, and their mean heads."""
    if settings.start_from is not None:
        path = SHIPPED_WEIGHTS if settings.start_from == "shipped" else settings.start_from
        network, about, atlas = read_model(path)
        if network.name != settings.network:
            raise SonoguideError(f"{settings.start_from} holds a {network.name} network; pass --network {network.name}")
        return network, about.get("trained", []), atlas
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        network = NETWORKS[settings.network]()
    network.prepare()
    return network, [], Atlas()


def _next_batch(maker: BatchMaker, network: PoseNetwork, dice: Dice, count: int) -> Batch:
    if not network.training_set_sizes:
        return maker.batch(dice, count)
    network.set_size = int(dice.host.choice([size for size in network.training_set_sizes if count % size == 0]))
    return maker.sets(dice, count, network.set_size)


def _phantoms(count: int, quiet: bool) -> list[Scan]:
    def make(weeks: float, seed: int) -> Scan:
        return replace(Scan.phantom(weeks, seed), structures=None)

    with ThreadPoolExecutor(thread_count()) as pool:
        made = pool.map(make, np.linspace(18, 26, count + 2)[1:-1].tolist(), itertools.count(FIRST_TRAINING_PHANTOM))
        return list(tqdm(made, "making phantoms", count, disable=quiet, leave=False))


def _figures(network: PoseNetwork, outputs: torch.Tensor, loss: torch.Tensor, batch: Batch) -> dict[str, float]:
    errors = locating_errors(network.decode(outputs).poses, batch.poses)
    figures = {"loss": loss.item(), "centre_mm": np.median(errors[0]), "geodesic_deg": np.median(errors[1])}
    return {name: round(float(value), 3) for name, value in figures.items()}


def _write_curve(path: Path, curve: list[dict[str, float]]) -> None:
    with written_whole(path) as partial, partial.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(curve[0]))
        writer.writeheader()
        writer.writerows(curve)
