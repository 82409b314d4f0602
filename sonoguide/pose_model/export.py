"""A pose model as one ONNX graph, from pixels to poses, that needs no code of ours to run."""

import copy
import json
import logging
import warnings

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from sonoguide.files import SonoguideError, StrPath, refuse_existing, written_whole
from sonoguide.pose_model.coordinate_net import (
    CELLS_PX,
    LOG_SIGMA_LIMITS,
    LOG_SPREAD_LIMITS,
    MOST_SHRINK,
    SHRINK_PER_DEG,
    UNIT_MM,
    UNSEEN_DOUBT,
    CoordinateNet,
)
from sonoguide.pose_model.model import PoseModel
from sonoguide.pose_model.network import LOST_DEG, SIDE
from sonoguide.pose_model.plane_fit import CENTRES_X_MM, SCALE_LIMITS, STEPS

OUTPUTS = ("poses", "scale", "sigma_mm", "sigma_deg", "is_brain")

_FORMAT_VERSION = 1
_OPSET = 18


def export_onnx(model: PoseModel, path: StrPath) -> None:
    """Write the model for images (N, 128, 128) of float grey values from 0 to 255."""
    refuse_existing(path)
    if not isinstance(model.network, CoordinateNet):
        raise SonoguideError(f"only the default network can be exported, not {model.network.name}")
    try:
        import onnxscript  # noqa: F401
    except ImportError:
        raise SonoguideError("exporting needs `pip install onnxscript`") from None
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            _Locator(model).eval(),
            (torch.zeros(2, SIDE, SIDE),),
            input_names=["images"],
            output_names=OUTPUTS,
            dynamic_shapes=({0: torch.export.Dim("N")},),
            opset_version=_OPSET,
            optimize=False,  # it takes longer than all the rest, and runtimes do it again
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, which name the exporting machine's folders
    program.model.metadata_props.update(
        format="sonoguide onnx", version=str(_FORMAT_VERSION), about=json.dumps(model.about)
    )
    with written_whole(path) as partial:
        partial.write_bytes(program.model_proto.SerializeToString())


class _Locator(nn.Module):
    def __init__(self, model: PoseModel) -> None:
        super().__init__()
        self.network = copy.deepcopy(model.network).to("cpu", memory_format=torch.contiguous_format)
        self.points = nn.Buffer(torch.tensor(CELLS_PX[:, :2], dtype=torch.float32))

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        outputs = self.network(images)
        cells = outputs[:, :-3].reshape(-1, len(self.points), 6)
        weights = torch.exp(-2 * cells[..., 3:].clamp(*LOG_SPREAD_LIMITS))
        poses, scale = _fit_planes(self.points, cells[..., :3] * UNIT_MM, weights)
        sigma_mm, sigma_deg = (UNSEEN_DOUBT * outputs[:, -3:-1].clamp(*LOG_SIGMA_LIMITS).exp()).unbind(1)
        scale = scale * (SHRINK_PER_DEG * sigma_deg).clamp(max=MOST_SHRINK).exp()
        is_brain = (outputs[:, -1] > 0) & (sigma_deg < LOST_DEG)
        return poses, scale, sigma_mm, sigma_deg, is_brain


def _fit_planes(points: Tensor, folded: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """`plane_fit.fit_planes`, step for step, in operators that ONNX has."""
    across, down = points.T[:, None]
    design = torch.cat([points, torch.ones_like(points[:, :1])], dim=1).expand(folded.shape[0], -1, -1)
    linear = torch.stack([_least_squares(design, folded[..., axis], weights[..., axis]) for axis in (1, 2)], dim=1)
    u, v, centre = linear.unbind(-1)
    uu, vv, uv = ((a * b).sum(1, keepdim=True) for a, b in ((u, u), (v, v), (u, v)))
    squared = (uu + vv) / 2 + (((uu - vv) / 2) ** 2 + uv**2).sqrt() + 1e-6
    u_x, v_x = torch.where(uv > 0, -1.0, 1.0) * (squared - uu).sqrt(), (squared - vv).sqrt()
    tried = points.new_tensor(CENTRES_X_MM)
    misses = ((u_x * across + v_x * down)[:, None] + tried[:, None]).abs() - folded[:, None, :, 0]
    centre_x = tried[(misses**2 * weights[:, None, :, 0]).sum(-1).argmin(1, keepdim=True)]
    u, v = _square_up(torch.cat([u_x, u], dim=1), torch.cat([v_x, v], dim=1))
    centre, scale = torch.cat([centre_x, centre], dim=1), squared.sqrt().clamp(*SCALE_LIMITS)
    for _ in range(STEPS):
        x, y, z = (scale[..., None] * (u[..., None] * across + v[..., None] * down)).unbind(1)
        zero, one = torch.zeros_like(x), torch.ones_like(x)
        rows = (zero, z, -y, x, one, zero, zero), (-z, zero, x, y, zero, one, zero), (y, -x, zero, z, zero, zero, one)
        signed_x = torch.where(x + centre[:, :1] > 0, folded[..., 0], -folded[..., 0])
        misses = torch.stack([signed_x - x, folded[..., 1] - y, folded[..., 2] - z], dim=1) - centre[..., None]
        design = torch.cat([torch.stack(row, dim=-1) for row in rows], dim=1)
        step = _least_squares(design, misses.flatten(1), weights.mT.flatten(1))
        u, v = _square_up(u + torch.linalg.cross(step[:, :3], u), v + torch.linalg.cross(step[:, :3], v))
        centre, scale = centre + step[:, 4:], (scale * (1 + step[:, 3:4])).clamp(*SCALE_LIMITS)
    last_row = points.new_tensor([0, 0, 0, 1]).expand(folded.shape[0], 1, 4)
    return torch.cat([torch.stack([u, v, torch.linalg.cross(u, v), centre], dim=-1), last_row], dim=1), scale[:, 0]


def _least_squares(design: Tensor, values: Tensor, weights: Tensor) -> Tensor:
    """Gauss-Jordan elimination of the normal equations, since ONNX has no solver."""
    system = (design * weights[..., None]).mT @ torch.cat([design, values[..., None]], dim=-1)
    for index, unit in enumerate(torch.eye(design.shape[-1])):
        pivot_row = system[:, index : index + 1] / (system[:, index : index + 1, index : index + 1] + 1e-12)
        system = torch.where(unit[:, None] > 0, pivot_row, system - system[..., index : index + 1] * pivot_row)
    return system[..., -1]


def _square_up(u: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
    u, v = normalize(u), normalize(v)
    between, apart = normalize(u + v) / 2**0.5, normalize(u - v) / 2**0.5
    return between + apart, between - apart
