"""Fit the error model that the belief assumes and that policies train on, from models that never saw their scans.

    python -m benchmarks.fit_errors --folds runs/folds --only 22w 25w --out sonoguide/pyenv/error_model.json

Each channel is a Gaussian process over planes, fitted by maximum likelihood. A few fetuses say little about the field's
variances, so new phantoms join them, and a prior draws the variances towards the local part's.
"""

import argparse

import numpy as np
import torch

import sonoguide as sg
from benchmarks.agents import add_folds, new_phantoms, open_folds
from sonoguide.geometry import facing_other_way, nearer_twin
from sonoguide.imaging import belly
from sonoguide.imaging.effects import ultrasound
from sonoguide.pyenv.error_model import FIELD_TERMS, ErrorModel, channel_errors, plane_frame
from sonoguide.pyenv.sensors import locate_frames

PLANES = 220
PRIOR_SD = 0.6  # of the log of a field term's standard deviation
GROWTH_PRIOR_SD = 1.0
# Height is defined by the standard planes, so views far above or below say little about it. The likelihood hardly
# feels this, but the final offset does: it was chosen by navigating the 22-week scan.
HEIGHT_GROWTH = 3.0
SHRINKING = ([2, 3, 4], [1, 2, 3])  # the channels and terms of the field that have a mean
WILD_DEG = 30.0  # larger errors are left to the belief's gate


def sample(scan, model, rng):
    """Errors, frames and sigmas for planes within reach of the standard ones; half are sectors, as on the belly."""
    poses = facing_other_way(sg.sample_poses("wide", PLANES, rng, scan.size), rng.random(PLANES) < 0.5)
    poses[:, :3, 3] = scan.size * rng.uniform((-6, -6, -17), (6, 6, 17), (PLANES, 3))
    images = scan.slice(poses)
    beam = belly.beam_for(
        np.eye(6)[belly.PRESS] * belly.RESTING_PRESS_MM, rng.uniform(*belly.DEPTH_RANGE_MM, PLANES // 2)
    )
    images[::2] = ultrasound(scan, poses[::2], beam, rng=rng)
    found, frame = locate_frames(model, images, 0.75, np.arange(PLANES) // 2), plane_frame(poses)
    errors = channel_errors(nearer_twin(found.poses, poses), poses, frame)
    tame = found.is_brain & (np.linalg.norm(errors[:, 3:], axis=1) < WILD_DEG)
    normals, heights_mm = frame.axes[..., 2], np.vecdot(frame.anchor_mm, frame.axes[..., 2])
    return [part[tame] for part in (errors, frame.terms, normals, heights_mm, found.sigma_mm, found.sigma_deg)]


def fit(samples, weights):
    usual = [np.median(np.concatenate([parts[at] for parts in samples])) for at in (-2, -1)]
    start = np.log(np.concatenate([parts[0] for parts in samples]).std(0) / 2)
    logs = [np.tile(start[:, None], FIELD_TERMS), start, start - 0.5, np.zeros((6, 3)), np.log([10.0, 25.0])]
    logs = [torch.tensor(values, dtype=torch.float32, requires_grad=True) for values in logs]
    mean, has_mean = torch.zeros(6, FIELD_TERMS, requires_grad=True), torch.zeros(6, FIELD_TERMS)
    has_mean[SHRINKING] = torch.tensor([3.0, 10, 10])  # roughly their sizes, which speeds the fit
    guess = ErrorModel(*(values.exp().detach().numpy() for values in logs[:4]), 10, 25, *usual, None)
    prepared = []
    for errors, terms, normals, heights_mm, *sigmas in samples:
        apart_deg = np.degrees(np.arccos(np.clip(normals @ normals.T, -1, 1)))
        apart = np.stack([heights_mm - heights_mm[:, None], apart_deg], axis=-1) ** 2
        prepared.append(
            [torch.tensor(it, dtype=torch.float32) for it in (errors.T, terms, apart, guess.doubt(*sigmas))]
        )
    optimiser = torch.optim.LBFGS([*logs, mean], max_iter=50, line_search_fn="strong_wolfe")

    def loss():
        optimiser.zero_grad()
        field, local, white, growth, reach = (values.exp() for values in logs)
        total = ((logs[0] - logs[1][:, None]) ** 2).sum() / (2 * PRIOR_SD**2)
        total = total + (logs[3] ** 2).sum() / (2 * GROWTH_PRIOR_SD**2)
        total = total + 1000 * (logs[3][2, 0] - np.log(HEIGHT_GROWTH)) ** 2
        for weight, (errors, terms, apart, doubt) in zip(weights, prepared, strict=True):
            alike = torch.exp(-torch.sqrt(apart @ reach**-2 + 1e-9))
            passing = local[:, None, None] ** 2 * alike + white[:, None, None] ** 2 * torch.eye(len(doubt))
            spread = doubt * torch.sqrt(1 + growth @ terms[:, 1:].T ** 2)
            covariance = (terms * field[:, None] ** 2) @ terms.T + spread[..., None] * passing * spread[:, None]
            expected = (mean * has_mean) @ terms.T
            normal = torch.distributions.MultivariateNormal(expected, covariance, validate_args=False)
            total = total - weight * normal.log_prob(errors).sum()
        (total := total / PLANES).backward()
        return total

    optimiser.step(loss)
    print(f"Negative log likelihood for each plane: {loss().item() / sum(weights):.3f}")
    field, local, white, growth, reach = (values.exp().detach().double().numpy() for values in logs)
    return ErrorModel(field, local, white, growth, *reach, *usual, (mean * has_mean).detach().double().numpy())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_folds(parser)
    parser.add_argument("--out", required=True, help="the JSON file to write or replace")
    args, rng = parser.parse_args(), np.random.default_rng(0)
    folds, phantoms = open_folds(args), new_phantoms(per_week=1)
    weights = [2 / len(folds)] * len(folds) + [1 / len(phantoms)] * len(phantoms)  # real scans count double
    folds += [(phantom, folds[0][1]) for phantom in phantoms]
    fit([sample(scan, model, rng) for scan, model in folds], weights).save(args.out, replace=True)


if __name__ == "__main__":
    main()
