"""Before training: can the terrain curriculum be climbed at all, and what do random actions achieve?"""

import logging
import math

import torch
from torch import Tensor

from shappy_lab import mdp
from shappy_lab.config import entries
from shappy_lab.envs.cfg import ManagerBasedRLEnvCfg
from shappy_lab.envs.env import ManagerBasedRLEnv
from shappy_lab.envs.side import no_terms, side_cfg
from shappy_lab.errors import ConfigError
from shappy_lab.managers import ManagerTermBase, ObservationGroupCfg, ObservationTermCfg
from shappy_lab.managers.curriculum import CurriculumTermCfg
from shappy_lab.managers.termination import TerminationTermCfg
from shappy_lab.rotations import quat_from_euler_xyz, rotate_xy

_TRACKERS = 128
_GLIDE_SECONDS = 0.08
"""Without physics the trackers can take long steps."""
_LEAST_PROMOTED = 0.5
_MOVING_SPEED = 0.05
_RANDOM_RUNS_PER_LEVEL, _RANDOM_SECONDS = 4, 5.0


class _Witness(ManagerTermBase):
    """Stands in for the terrain curriculum, and notes how each environment's first episode ends."""

    def __init__(self, cfg: CurriculumTermCfg, env: ManagerBasedRLEnv) -> None:
        super().__init__(cfg, env)
        rule = cfg.params["rule"]
        self.rule = rule.func(rule, env)
        self.ended, self.earned = env.sim.zeros(dtype=torch.bool), env.sim.zeros(dtype=torch.bool)
        self.distance = env.sim.zeros()

    def __call__(self, env: ManagerBasedRLEnv, mask: Tensor, rule: object) -> None:
        self.earned.copy_(torch.where(self.ended, self.earned, self.rule.earned()))
        if isinstance(self.rule, mdp.terrain_levels_vel):
            self.distance.copy_(torch.where(self.ended, self.distance, self.rule.distance()))
        self.ended |= env.reset_buf


class _WithoutPhysics(ManagerBasedRLEnv):
    """Its robots stay wherever they are put."""

    def _pre_physics(self) -> None:
        pass

    def _step_physics(self) -> None:
        self.sim.refresh()


def _stand_in(
    kind: type[ManagerBasedRLEnv], cfg: ManagerBasedRLEnvCfg, rule: CurriculumTermCfg, num_envs: int
) -> tuple[ManagerBasedRLEnv, _Witness]:
    """The task on the CPU with nothing but what decides where episodes start and when they end."""
    cfg = side_cfg(cfg, num_envs, rewards=no_terms, constraints=no_terms, events=lambda term: term.mode == "reset")
    cfg.curriculum = {"witness": CurriculumTermCfg(func=_Witness, params={"rule": rule})}
    cfg.observations = {"unused": ObservationGroupCfg().with_terms(action=ObservationTermCfg(mdp.last_action))}
    cfg.scene = cfg.scene.without_cameras()
    logging.disable(logging.WARNING)  # the real environment has named any uncapturable terms already
    try:
        env = kind(cfg)
    finally:
        logging.disable(logging.NOTSET)
    witness = env.curriculum_manager.terms["witness"].func
    witness.ended.zero_()
    return env, witness


def _glide(env: ManagerBasedRLEnv, velocity: Tensor) -> None:
    """Move the robots by one step of `velocity`, level and just above the ground."""
    data = env.scene.robot.data
    position = data.root_pos_w[:, :2] + env.step_dt * rotate_xy(data.heading_w, velocity[:, :2])
    height, yaw = env.scene.ground.height + data.default_root_pos[:, 2], data.heading_w + env.step_dt * velocity[:, 2]
    env.sim.qpos[:, :7] = torch.cat([position, height[:, None], quat_from_euler_xyz(0 * yaw, 0 * yaw, yaw)], dim=1)


def _terrain_curricula(env: ManagerBasedRLEnv) -> list[tuple[str, mdp.TerrainCurriculum]]:
    terms = env.curriculum_manager.stateful_terms().items()
    return [(label, term) for label, term in terms if isinstance(term, mdp.TerrainCurriculum)]


def ideal_promotion_rates(env: ManagerBasedRLEnv, rule: CurriculumTermCfg, enough: float = 1.0) -> dict[str, float]:
    """For each kind with a finish, the share of moving episodes in which a perfect tracker earns promotion.

    It stops early once every kind has reached `enough`.
    """
    cfg = env.cfg.copy()
    cfg.decimation = max(cfg.decimation, round(_GLIDE_SECONDS / cfg.sim.dt))
    field = cfg.scene.terrain
    kinds = {name: kind.replace(proportion=1.0) for name, kind in field.kinds().items()}
    finishing = [name for name, finishes in zip(kinds, env.scene.terrain.kind_has_finish, strict=True) if finishes]
    if not finishing:
        return {}
    field.only = []
    field.sub_terrains, field.num_rows, field.num_cols = (
        {name: kinds[name] for name in finishing},
        1,
        4 * len(finishing),
    )
    # Failures that only physics can cause are left out, since there is none.
    terms = entries(cfg.terminations, TerminationTermCfg, "")
    cfg.terminations = {name: term for name, term in terms.items() if term.time_out or term.func is mdp.left_lane}
    ghost, witness = _stand_in(_WithoutPhysics, cfg, rule, _TRACKERS * len(finishing) // math.isqrt(len(finishing)))
    moved, of_kind = torch.zeros_like(witness.ended), torch.nn.functional.one_hot(ghost.scene.terrain.terrain_types)
    for _ in range(ghost.max_episode_length):
        velocity = ghost.command_manager.ideal_velocity()
        moved |= ~witness.ended & (velocity[:, :2].norm(dim=1) > _MOVING_SPEED)
        _glide(ghost, velocity)
        ghost.step(torch.zeros(ghost.num_envs, ghost.num_actions))
        promoted = (of_kind * (witness.earned & witness.ended)[:, None]).sum(dim=0)
        if witness.ended.all() or (promoted >= enough * of_kind.sum(dim=0)).all():
            break
    rates = (of_kind * witness.earned[:, None]).sum(dim=0) / (of_kind * moved[:, None]).sum(dim=0).clamp(min=1)
    return dict(zip(finishing, rates.tolist(), strict=True))


def _measure_baseline(env: ManagerBasedRLEnv, term: mdp.terrain_levels_vel) -> None:
    cfg = env.cfg.copy()
    for kind in cfg.scene.terrain.kinds().values():
        kind.proportion = 1.0
    trial, witness = _stand_in(ManagerBasedRLEnv, cfg, term.cfg, _RANDOM_RUNS_PER_LEVEL * term.baseline.numel())
    terrain = trial.scene.terrain
    terrain.terrain_levels.copy_(torch.arange(trial.num_envs) % terrain.num_rows)
    trial.reset()
    for _ in range(min(trial.max_episode_length, round(_RANDOM_SECONDS / trial.step_dt))):
        trial.step(torch.randn(trial.num_envs, trial.num_actions))
    total, count = witness.rule.tally(torch.ones_like(witness.ended), witness.distance.nan_to_num())
    term.baseline.copy_(total / count.clamp(min=1))


def preflight(env: ManagerBasedRLEnv) -> None:
    """Refuse a task whose commands cannot earn promotion, and measure what a relaxed demotion compares with."""
    for label, term in _terrain_curricula(env):
        with torch.random.fork_rng():
            rates = ideal_promotion_rates(env, term.cfg, _LEAST_PROMOTED)
            if isinstance(term, mdp.terrain_levels_vel) and term.needs_baseline:
                _measure_baseline(env, term)
        for kind, rate in rates.items():
            if rate < _LEAST_PROMOTED:
                raise ConfigError(
                    f"{label} could never get far on '{kind}': a robot that followed its commands perfectly would earn "
                    f"promotion in only {rate:.0%} of its episodes. Random yaw rates make circles, so use "
                    "heading, lane or waypoint commands; else raise the speeds or episode_length_s, or shorten the tile"
                )
