"""Teaching a look-ahead network from recorded walks, such as the real robot's. See `docs/perception.md`."""

import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from shappy_lab.errors import ShappyError
from shappy_lab.rl.methods.footprints import Legs, Senses, ground_ahead
from shappy_lab.rl.methods.look_ahead import LookAheadCfg
from shappy_lab.runs import TrainedPolicy
from shappy_lab.runs.derived import write_derived_run

_KEYS = ("images", "image_steps", "period", "joint_names", *Senses._fields)
_HELD_OUT = 0.2
_BATCH = 128
_RATE = 5e-4
_LEAST_IMAGES = 20


class Samples(NamedTuple):
    images: Tensor
    heights: Tensor
    known: Tensor


class Fit(NamedTuple):
    """The errors are mean absolute ones in m, on the last fifth of each recording, which was not learnt from."""

    images: int
    error_before: float
    error_after: float
    error_if_flat: float


def _look_ahead(policy: TrainedPolicy) -> LookAheadCfg:
    cfg = policy.setup.agent.actor.encoder
    if not isinstance(cfg, LookAheadCfg):
        raise ShappyError(f"{policy.path} has no look-ahead network to teach")
    return cfg


def _read(path: Path, joint_names: list[str]) -> dict[str, np.ndarray]:
    """With the joints in the robot's order."""
    try:
        with np.load(path) as file:
            data = {key: file[key] for key in _KEYS}
    except (KeyError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise ShappyError(f"it must be an .npz file with {', '.join(_KEYS)} ({error})") from None
    names = data["joint_names"].tolist()
    if sorted(names) != sorted(joint_names):
        raise ShappyError(f"joint_names must be those of the robot, in any order: {', '.join(joint_names)}")
    count = len(data["joint_pos"])
    for key, width in zip(Senses._fields, (len(names), len(names), 3, 3), strict=True):
        if data[key].shape != (count, width) or not np.isfinite(data[key]).all():
            raise ShappyError(f"{key} must be finite and have the shape ({count}, {width}), not {data[key].shape}")
    for key in ("joint_pos", "joint_effort"):
        data[key] = data[key][:, [names.index(name) for name in joint_names]]
    if np.abs(data["joint_pos"]).max() > 2 * np.pi:
        raise ShappyError("joint_pos must be in radians")
    if not np.median(data["projected_gravity"][:, 2]) < 0:
        raise ShappyError("projected_gravity must point down: it is (0, 0, -1) when the robot is level")
    if data["period"].size != 1 or not 0 < data["period"].item() <= 0.05:
        raise ShappyError("period must be one number, the seconds between steps, and at most 0.05")
    images, steps = data["images"], data["image_steps"]
    if images.dtype != np.uint8 or images.ndim != 4 or images.shape[3] != 3:
        raise ShappyError(f"images must be uint8 (count, height, width, 3), not {images.dtype} {images.shape}")
    if steps.shape != images.shape[:1] or steps.dtype.kind not in "iu" or not ((steps >= 0) & (steps < count)).all():
        raise ShappyError(f"image_steps must give each image's step, a whole number from 0 to {count - 1}")
    return data


def labelled_images(path: Path, policy: TrainedPolicy) -> Samples:
    """A recording's images that any footprint labels, at the size of the policy's camera."""
    cfg = _look_ahead(policy)
    env = policy.env
    height, width = policy.shapes.images[policy.actor.image_group][1:]
    try:
        data = _read(path, env.scene.robot.joint_names)
        if abs(data["images"].shape[2] / data["images"].shape[1] * height / width - 1) > 0.03:
            raise ShappyError(f"its images must have the proportions of the policy's camera, {width} × {height}")
    except ShappyError as error:
        raise ShappyError(f"{path}: {error}") from None
    period = float(data["period"].item())
    senses = Senses(*(torch.from_numpy(data[key]).float()[:, None] for key in Senses._fields))
    heights, known = ground_ahead(
        Legs(env.scene.robot.layout, env.sim.model),
        senses,
        torch.zeros(len(senses.joint_pos), 1),
        period,
        torch.from_numpy(data["image_steps"].astype(np.int64)),
        cfg.distances(),
        round(cfg.horizon * env.step_dt / period),
        cfg.level,
    )
    useful = known[:, 0].any(dim=1)
    if useful.sum() < _LEAST_IMAGES:
        raise ShappyError(f"{path}: footprints label only {int(useful.sum())} images; the robot must walk forward")
    full_size = torch.from_numpy(data["images"]).permute(0, 3, 1, 2)
    shrunk = [torch.nn.functional.adaptive_avg_pool2d(part.float(), (height, width)) for part in full_size.split(64)]
    return Samples(torch.cat(shrunk).round().byte()[useful], heights[useful, 0], known[useful, 0])


def fit_camera(policy: TrainedPolicy, recordings: Sequence[Path], out: Path, steps: int = 2000) -> Fit:
    """Go on training the policy's look-ahead network on recordings, and write the policy as a new run folder."""
    unit = _look_ahead(policy).height_unit
    if out.exists() and any(out.iterdir()):
        raise ShappyError(f"{out} is not empty")
    walks = [labelled_images(path, policy) for path in recordings]
    halves = [[values.tensor_split([round((1 - _HELD_OUT) * len(values))]) for values in walk] for walk in walks]
    learnt, held_out = (
        Samples(*(torch.cat([walk[field][half] for walk in halves]) for field in range(3))) for half in range(2)
    )
    encoder = policy.actor.encoder
    before = unit * encoder.loss(*held_out).item()
    optimizer = torch.optim.Adam(encoder.parameters(), _RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for batch in torch.randint(len(learnt.images), (steps, _BATCH), generator=torch.Generator().manual_seed(0)):
        optimizer.zero_grad()
        encoder.loss(*(values[batch] for values in learnt)).backward()
        optimizer.step()
        schedule.step()
    assert policy.checkpoint is not None
    write_derived_run(policy.checkpoint, policy.actor.state_dict(), out, fitted=[path.name for path in recordings])
    flat = held_out.heights[held_out.known].abs().mean().item()
    return Fit(len(learnt.images), before, unit * encoder.loss(*held_out).item(), flat)
