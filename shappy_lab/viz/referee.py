"""Judging robots that are driven live, and steering them along their lane or route."""

from collections import Counter

import numpy as np
import torch
from torch import Tensor

from shappy_lab import mdp
from shappy_lab.envs import ManagerBasedRLEnv, ManagerBasedRLEnvCfg
from shappy_lab.envs.side import field_of_tiles, no_terms, side_cfg
from shappy_lab.mdp.commands import lane_yaw_rate
from shappy_lab.scene import Tile
from shappy_lab.scene.route import RouteProgress

_JUDGED_HERE = (mdp.time_out, mdp.left_lane, mdp.stuck_in_lane, mdp.tile_crossed)
_STALL_SECONDS = 6.0


def for_driving(cfg: ManagerBasedRLEnvCfg, tile: Tile) -> ManagerBasedRLEnvCfg:
    """On one tile, starting at its spawn point along x, with no curriculum and no pushes but the user's."""
    cfg = side_cfg(
        cfg,
        cfg.scene.num_envs,
        curriculum=no_terms,
        events=lambda term: term.mode != "interval",
        terminations=lambda term: term.func not in _JUDGED_HERE,
    ).replace(sim=cfg.sim)
    for term in cfg.events.values():
        for axis in ("x", "y", "yaw"):
            term.params.get("pose_range", {}).pop(axis, None)
    cfg.scene.terrain = field_of_tiles(cfg.scene.terrain, [tile])
    return cfg


class Referee:
    """For an environment that `for_driving` has made. An attempt has one outcome: the first thing that decides it."""

    def __init__(self, env: ManagerBasedRLEnv) -> None:
        self._env = env
        self.tile = env.scene.terrain.tiles[0]
        layout = env.scene.robot.layout
        self._ids = np.arange(env.num_envs)
        self._route = RouteProgress(self.tile, layout, env.num_envs) if self.tile.route else None
        self._decided = np.zeros(env.num_envs, dtype=bool)
        self._waited = np.zeros(env.num_envs)
        self._mark = np.zeros((env.num_envs, 2))
        self.counts = Counter[str]()
        self.last = "running"

    @property
    def has_lane(self) -> bool:
        return bool(np.isfinite(self.tile.lane_width))

    def _position(self) -> np.ndarray:
        return self._env.scene.robot.data.root_pos_w.cpu().numpy()

    def steered(self, speed: float) -> Tensor:
        """The command that sends each robot along the lane: (num_envs, 3)."""
        data = self._env.scene.robot.data
        lookahead = 1.2 * self._env.scene.robot.layout.scale
        if self._route is not None:
            command = self._route.command(self._ids, self._position(), data.heading_w.cpu().numpy(), speed, lookahead)
            return data.heading_w.new_tensor(command)
        yaw_rate = lane_yaw_rate(data.root_pos_w[:, 1], data.heading_w, lookahead, 2.0, 1.0)
        return torch.stack([torch.full_like(yaw_rate, speed), 0 * yaw_rate, yaw_rate], dim=1)

    def restart(self, mask: np.ndarray) -> None:
        self._decided[mask] = False
        self._waited[mask] = 0.0
        if self._route is not None:
            self._route.leg[mask] = 0

    def _lane_events(self) -> tuple[np.ndarray, np.ndarray]:
        """Which robots are outside the lane, and which are past the finish."""
        terrain, feet = self._env.scene.terrain, self._env.scene.robot.data.foot_pos_w
        if self._route is not None:
            self._route.advance(self._ids, self._position())
            return self._route.outside_lane(self._ids, feet.cpu().numpy()), self._route.arrived(
                self._ids, self._position()
            )
        past = feet[..., 0].amin(dim=1) > self.tile.finish if self.has_lane else terrain.crossed(feet)
        return terrain.outside_lane(feet).cpu().numpy(), past.cpu().numpy()

    def _stalled(self, command: Tensor) -> np.ndarray:
        """Told to walk, it has not got its own length from one spot."""
        position = self._position()[:, :2]
        has_moved = np.linalg.norm(position - self._mark, axis=1) > self._env.scene.robot.layout.stance_length
        is_free = has_moved | (command[:, :2].norm(dim=1).cpu().numpy() < 0.09)
        self._mark[is_free] = position[is_free]
        self._waited = np.where(is_free, 0.0, self._waited + self._env.step_dt)
        return self._waited > _STALL_SECONDS

    def judge(self, command: Tensor) -> Tensor:
        """After a step under `command`: count outcomes, and start new attempts. Returns the robots that it reset."""
        ended = self._env.termination_manager
        left, past = self._lane_events()
        stalled = self._stalled(command)
        was_reset = self._env.reset_buf.cpu().numpy()
        events = {name: ended.get_term(name).cpu().numpy() for name in ended.terms}
        for name, happened in (events | {"left the lane": left, "crossed": past, "stalled": stalled}).items():
            if count := int((happened & ~self._decided).sum()):
                self.counts[name] += count
                self.last = name
            self._decided |= happened
        over = torch.from_numpy(past | stalled).to(self._env.device)
        self.restart(past | stalled | was_reset)
        if over.any():
            self._env.reset(over)
        return over
