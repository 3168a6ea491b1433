"""Observations: groups of terms, with noise, delay and history."""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from shappy_lab.config import entries
from shappy_lab.config.classes import children, field_defaults
from shappy_lab.errors import ConfigError
from shappy_lab.managers.observation_cfg import ImageGroupCfg, ObservationGroupCfg, ObservationTermCfg
from shappy_lab.managers.term import Term, TermManager, blamed_on, build_terms
from shappy_lab.sensors import Camera
from shappy_lab.tensors import put

if TYPE_CHECKING:
    from shappy_lab.envs import ManagerBasedRLEnv


class ObservationChannel:
    """One term's path from its function to its frames. Queues hold the newest entry first."""

    def __init__(self, term: Term[ObservationTermCfg], group: ObservationGroupCfg, env: "ManagerBasedRLEnv") -> None:
        self.term, self._group, cfg = term, group, term.cfg
        with blamed_on(term.label):
            sample = term()
            if not isinstance(sample, Tensor) or sample.shape[:1] != (env.num_envs,):
                raise ConfigError("an observation must be a tensor whose first dimension is num_envs")
            self.width = sample[0].numel()
            self.scale, self.fill = self._row("scale", env.device), self._row("history_fill", env.device)
        self.frames = max(1, cfg.history_length if group.history_length is None else group.history_length)
        self.delay_range = cfg.delay_range
        self._queue = env.sim.zeros(cfg.delay_range[1] + 1, self.width)
        self._history = env.sim.zeros(self.frames, self.width)

    def _row(self, field: str, device: torch.device) -> Tensor | None:
        value = getattr(self.term.cfg, field)
        if isinstance(value, tuple) and len(value) != self.width:
            raise ConfigError(f"{field} has {len(value)} entries, but the term has {self.width} values")
        return None if value is None else torch.tensor(value, device=device).expand(self.width).clone()

    def measure(self) -> tuple[Tensor, Tensor]:
        """The term's processed value, with zeros for non-finite entries, and which environments had any."""
        cfg, value = self.term.cfg, self.term().reshape(-1, self.width).float()
        finite = value.isfinite()
        value = torch.where(finite, value, 0.0)
        if cfg.noise is not None and self._group.enable_corruption:
            value = cfg.noise.apply(value)
        if cfg.clip is not None:
            value = value.clamp(*cfg.clip)
        return value if self.scale is None else value * self.scale, ~finite.all(dim=1)

    def stack(self, value: Tensor, lag: Tensor | None, fresh: Tensor, advance: Tensor) -> Tensor:
        """The frames that follow from `value`. Only the environments in `advance` remember it."""
        value, fresh = value[:, None], fresh[:, None, None]
        if lag is not None:
            queue = torch.cat([value, torch.where(fresh, value, self._queue[:, :-1])], dim=1)
            put(self._queue, advance, queue)
            value = queue.gather(1, lag[:, None, None].expand(-1, 1, self.width))
        if self.frames == 1:
            return value
        past = torch.where(fresh, value if self.fill is None else self.fill, self._history[:, :-1])
        frames = torch.cat([value, past], dim=1)
        put(self._history, advance, frames)
        return frames


class ObservationGroup:
    def __init__(self, path: str, cfg: ObservationGroupCfg, env: "ManagerBasedRLEnv") -> None:
        self.cfg, self._env = cfg, env
        listed = {name: value for name, value in vars(cfg).items() if name not in field_defaults(ObservationGroupCfg)}
        terms = build_terms(listed, ObservationTermCfg, path, env)
        self.channels = {name: ObservationChannel(term, cfg, env) for name, term in terms.items()}
        channels = self.channels.values()
        if not channels:
            raise ConfigError(f"{path} has no term")
        self.by_frame = cfg.history_layout == "by_frame"
        if self.by_frame and len({channel.frames for channel in channels}) > 1:
            raise ConfigError(f"{path}: history_layout 'by_frame' needs one history_length for all terms")
        self._lags = {c.delay_range: env.sim.zeros(dtype=torch.long) for c in channels if c.delay_range != (0, 0)}
        self._non_finite = env.health.non_finite_counter([term.label for term in terms.values()])
        self.value = env.sim.zeros(sum(channel.frames * channel.width for channel in channels))

    def arrange(self, frames: list[Tensor]) -> Tensor:
        """Lay out each term's frames, (rows, frames, width) and newest first, as the group's rows."""
        if self.by_frame:
            return torch.cat(frames, dim=2).flatten(1)
        return torch.cat([(item.flip(1) if item.shape[1] > 1 else item).flatten(1) for item in frames], dim=1)

    def columns(self) -> dict[str, Tensor]:
        """Where each term's values lie in the group's rows: (frames, width), newest frame first."""
        shapes = [(channel.frames, channel.width) for channel in self.channels.values()]
        ids = torch.arange(self.value.shape[1]).split([frames * width for frames, width in shapes])
        ids = tuple(own.view(shape) for own, shape in zip(ids, shapes, strict=True))
        position = self.arrange([own[None] for own in ids])[0].argsort()
        return {name: position[own] for name, own in zip(self.channels, ids, strict=True)}

    def compute(self, advance: Tensor) -> Tensor:
        fresh = self._env.episode_length_buf == 0
        frames, broken = [], []
        for channel in self.channels.values():
            value, bad = channel.measure()
            frames.append(channel.stack(value, self._lags.get(channel.delay_range), fresh, advance))
            broken.append(bad)
        self._non_finite.add(torch.stack(broken, dim=1), advance)
        return self.arrange(frames)

    def reset(self, mask: Tensor) -> None:
        for (low, high), lag in self._lags.items():
            put(lag, mask, torch.randint_like(lag, low, high + 1))


def _camera(path: str, cfg: ImageGroupCfg, env: "ManagerBasedRLEnv") -> Camera:
    with blamed_on(path):
        camera = env.scene[cfg.sensor_name]
        if not isinstance(camera, Camera):
            raise ConfigError(f"'{cfg.sensor_name}' is not a camera")
    return camera


class ObservationManager(TermManager[ObservationTermCfg]):
    """Its terms are named `group/term`."""

    def __init__(self, cfg: Any, env: "ManagerBasedRLEnv") -> None:
        self.cameras = {
            name: _camera(f"env.observations.{name}", group, env)
            for name, group in children(cfg).items()
            if isinstance(group, ImageGroupCfg)
        }
        """The camera of each image group. `groups` holds the others."""
        flat = {name: group for name, group in children(cfg).items() if name not in self.cameras}
        self.groups = {
            name: ObservationGroup(f"env.observations.{name}", group, env)
            for name, group in entries(flat, ObservationGroupCfg, "env.observations").items()
        }
        if not self.groups:
            raise ConfigError("env.observations has no group")
        terms = {
            f"{group_name}/{name}": channel.term
            for group_name, group in self.groups.items()
            for name, channel in group.channels.items()
        }
        super().__init__(terms, env)

    @property
    def group_obs_dim(self) -> dict[str, tuple[int, ...]]:
        flat = {name: tuple(group.value.shape[1:]) for name, group in self.groups.items()}
        return flat | {name: camera.shape for name, camera in self.cameras.items()}

    def update(self, mask: Tensor) -> None:
        """Observe the chosen environments, advancing their delays and histories by one step."""
        for group in self.groups.values():
            put(group.value, mask, group.compute(mask))

    def peek(self) -> dict[str, Tensor]:
        """What would be observed now, without advancing anything."""
        nobody = torch.zeros_like(self._env.reset_buf)
        return {name: group.compute(nobody) for name, group in self.groups.items()} | self._images()

    def read(self) -> dict[str, Tensor]:
        """A copy of the current observations."""
        return {name: group.value.clone() for name, group in self.groups.items()} | self._images()

    def _images(self) -> dict[str, Tensor]:
        return {name: camera.images() for name, camera in self.cameras.items()}

    def reset(self, mask: Tensor) -> None:
        super().reset(mask)
        for group in self.groups.values():
            group.reset(mask)
