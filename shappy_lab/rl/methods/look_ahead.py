"""Loquercio et al. 2023: a small ConvNet learns the ground ahead from where the robot's feet come down later."""

import math
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from shappy_lab.config import Count, Fraction, Positive, configclass, per_device
from shappy_lab.errors import ConfigError
from shappy_lab.rl.methods.footprints import Legs, Senses, ground_ahead
from shappy_lab.rl.networks.cfg import EncoderCfg, Width
from shappy_lab.rl.networks.encoder import Encoder, EncoderPart, masked_mean, weaning_turns, with_truths
from shappy_lab.rl.networks.layers import Memory, image_convolution
from shappy_lab.rl.networks.layout import ObservationLayout, Observations
from shappy_lab.rl.parts.part import Code, Minibatch
from shappy_lab.sensors.camera import BLANK

_WALK_IN_HORIZONS = 3


@configclass
class LookAheadCfg(EncoderCfg):
    direct_frames: Count | None = None
    convolutions: list[tuple[Width, Count, Count]] = [(16, 4, 2), (32, 3, 2)]
    """The channels, kernel and stride of each."""
    reads_edges: bool = False
    """Whether they read the change in log brightness from row to row, which hardly depends on colours and light."""
    hidden_dim: Width = 128
    distance_range: tuple[Positive, Positive] = (0.1, 0.35)
    """Where it estimates the ground's height, ahead of the torso's centre, in m."""
    num_distances: Annotated[int, Field(ge=2, le=64)] = 6
    level: bool = False
    """Whether distances and heights are taken along and from the horizontal, and do not tilt with the torso."""
    height_unit: Positive = 0.05
    """In m. The actor reads heights in this unit."""
    horizon: Count = 40
    """Control steps after an image in which footprints label it."""
    senses: str = "senses"
    """The observation group with `joint_pos`, `joint_effort`, `projected_gravity` and `base_ang_vel`."""
    recorded_envs: Count = per_device(cpu=384, cuda=1024)
    capacity: Count = per_device(cpu=30_000, cuda=200_000)
    """Labelled images that are kept. Checkpoints leave them out."""
    batch_size: Count = per_device(cpu=128, cuda=1024)
    labels_from: Fraction = 0.0
    """Before this share of the run the camera is off, because a robot that cannot walk yet makes poor labels."""
    weaning: tuple[Fraction, Fraction] = (0.0, 0.0)
    """Between these shares of the run, one robot's policy after another goes from `truth` over to the estimates."""
    truth: str = "ahead"
    """A `height_scan` at the same distances, with an offset of 0. It teaches the policy, and never the ConvNet."""

    def check(self) -> None:
        if not self.labels_from <= self.weaning[0] <= self.weaning[1]:
            raise ConfigError(f"weaning {self.weaning} must be in order, and not before labels_from {self.labels_from}")
        if self.weaning[1] and not self.level:
            raise ConfigError("weaning needs level=True, because a height scan does not tilt with the torso")

    def distances(self) -> list[float]:
        return torch.linspace(*self.distance_range, self.num_distances).tolist()

    def encoder(self, layout: ObservationLayout) -> "LookAhead":
        return LookAhead(self, layout)

    def part(self, layout: ObservationLayout, encoder: "LookAhead") -> "CrossModalLabels":
        return CrossModalLabels(self, layout)


def to_bytes(images: Tensor) -> Tensor:
    return ((images + 0.5) * 255).round().byte()


def _contrast(images: Tensor) -> Tensor:
    return 4 * (images - images.mean(dim=(2, 3), keepdim=True))


def _edges(images: Tensor) -> Tensor:
    logs = (images + 0.55).log()  # black is −0.5
    return 2 * (5 * logs.diff(dim=2, prepend=logs[:, :, :1])).tanh()


class LookAhead(Encoder):
    reads_images = True
    stores_features = True

    def __init__(self, cfg: LookAheadCfg, layout: ObservationLayout) -> None:
        super().__init__(look_ahead=cfg.num_distances)
        self._unit = cfg.height_unit
        self._reads_edges = cfg.reads_edges
        layers, shape = image_convolution(layout.image_shape, cfg.convolutions)
        self.convnet = layers.extend([nn.Flatten(), nn.Linear(math.prod(shape), cfg.hidden_dim)])
        self.convnet.extend([nn.LayerNorm(cfg.hidden_dim), nn.ELU(), nn.Linear(cfg.hidden_dim, cfg.num_distances)])

    def encode_images(self, images: Tensor) -> Tensor:
        """A blank image reads as flat ground."""
        shows_something = images.flatten(1).amin(dim=1, keepdim=True) < BLANK
        return self.convnet(_edges(images) if self._reads_edges else _contrast(images)) * shows_something

    def forward(self, inputs: Tensor, image_features: Tensor | None, memory: Memory) -> Code:
        assert image_features is not None
        return {"look_ahead": image_features.float()}

    def loss(self, images: Tensor, heights: Tensor, known: Tensor) -> Tensor:
        """The mean absolute error in `height_unit`, for images as bytes. It is robust to labels that are far off."""
        estimates = self.encode_images(images / 255 - 0.5).float()
        return masked_mean((estimates - heights / self._unit).abs(), known)


class CrossModalLabels(EncoderPart):
    """Records some robots' walks, labels their images once the feet have got there, and keeps a ring of them."""

    not_state = ("_walk", "_seen", "_images")

    def __init__(self, cfg: LookAheadCfg, layout: ObservationLayout) -> None:
        super().__init__(look_ahead=1.0)
        env = layout.env
        assert env is not None and layout.image_group is not None
        self._cfg = cfg
        self._period = env.step_dt
        self._image_group = layout.image_group
        self._camera = env.observation_manager.cameras[layout.image_group]
        if cfg.distance_range[0] == cfg.distance_range[1]:
            raise ConfigError("distance_range must end beyond its start")
        self.senses = nn.ModuleList(layout.select([f"{cfg.senses}/{name}"], False) for name in Senses._fields)
        self.legs = Legs(env.scene.robot.layout, env.sim.model)
        self._robots = slice(None, None, math.ceil(env.num_envs / cfg.recorded_envs))
        self._episodes = layout.zeros(dtype=torch.long)
        self._walk: list[list[Tensor]] = []
        self._seen: dict[int, Tensor] = {}
        """Images, by the step of the walk in which they arrived."""
        self._captures = self._camera.captures
        self._images = torch.zeros(cfg.capacity, *layout.image_shape, dtype=torch.uint8, device=env.device)
        self._heights = torch.zeros(cfg.capacity, cfg.num_distances, device=env.device)
        self._known = torch.zeros_like(self._heights, dtype=torch.bool)
        self._added = 0
        self._held = torch.ones((), device=env.device)
        self._standing_height = env.scene.robot.layout.standing_height
        self._turns = weaning_turns(layout, *cfg.weaning)
        self._uses_truth = layout.zeros(1, dtype=torch.bool)
        if cfg.weaning[1]:
            self.scan = layout.select([cfg.truth], False)
            self.privileged_groups = self.scan.groups
            if self.scan.width != cfg.num_distances:
                raise ConfigError(
                    f"'{cfg.truth}' has {self.scan.width} heights, and num_distances is {cfg.num_distances}"
                )

    def annotate(self, observations: Observations) -> dict[str, Tensor]:
        if not self._camera.covered:
            self._record(observations)
        return {"@privileged": self._uses_truth} if self.privileged_groups else {}

    def substitute(self, code: Code, observations: Observations) -> Code:
        if not self.privileged_groups:
            return code
        heights = (self._standing_height - self.scan(observations)) / self._cfg.height_unit
        return with_truths(code, observations, look_ahead=heights)

    def _record(self, observations: Observations) -> None:
        if self._camera.captures != self._captures:
            self._captures = self._camera.captures
            self._seen[len(self._walk)] = to_bytes(observations[self._image_group][self._robots])
        now = [*(pick(observations) for pick in self.senses), self._episodes.clone()]
        self._walk.append([values[self._robots] for values in now])

    def after_step(self, rewards: Tensor, dones: Tensor) -> None:
        self._episodes += dones

    def start_rollout(self, progress: float) -> None:
        self._camera.covered = progress < self._cfg.labels_from
        self._uses_truth.copy_(progress < self._turns)
        self._label()

    def _label(self) -> None:
        """Label the images that are a whole horizon old, and drop that much of the walk."""
        cfg = self._cfg
        ripe = len(self._walk) - cfg.horizon
        steps = [step for step in self._seen if step < ripe]
        if len(self._walk) < _WALK_IN_HORIZONS * cfg.horizon or not steps:
            return
        *senses, episodes = map(torch.stack, zip(*self._walk, strict=True))
        chosen = torch.tensor(steps, device=episodes.device)
        labels = ground_ahead(
            self.legs, Senses(*senses), episodes, self._period, chosen, cfg.distances(), cfg.horizon, cfg.level
        )
        samples = [values.flatten(0, 1) for values in (torch.stack([self._seen[step] for step in steps]), *labels)]
        count = min(len(samples[0]), cfg.capacity)
        places = (self._added + torch.arange(count, device=episodes.device)) % cfg.capacity
        for stored, values in zip((self._images, self._heights, self._known), samples, strict=True):
            stored[places] = values[-count:]
        self._added += count
        self._held.fill_(min(self._added, cfg.capacity))
        self._walk = self._walk[ripe:]
        self._seen = {step - ripe: images for step, images in self._seen.items() if step >= ripe}

    def losses(self, batch: Minibatch) -> dict[str, Tensor]:
        draws = torch.rand(self._cfg.batch_size, device=self._held.device)
        places = (draws * self._held).long().clamp(max=self._cfg.capacity - 1)
        samples = (values[places] for values in (self._images, self._heights, self._known))
        return {"look_ahead": batch.actor.encoder.loss(*samples)}

    def diagnose(self, batch: Minibatch) -> dict[str, Tensor]:
        """The error, and what it would be if the ground were taken to be flat, in m."""
        return {
            "error": self._cfg.height_unit * self.losses(batch)["look_ahead"],
            "error_if_flat": masked_mean(self._heights.abs(), self._known),
        }
