"""The environment: managers around a simulator, in a step that never waits for the device."""

import copy
import logging
import math
from typing import Any

import torch
from torch import Tensor

from shappy_lab import managers
from shappy_lab.config import resolve_for_device, validate
from shappy_lab.config.classes import Edits
from shappy_lab.envs.cfg import ManagerBasedRLEnvCfg
from shappy_lab.envs.health import Health
from shappy_lab.errors import ShappyError
from shappy_lab.managers.capture import CaptureCheck
from shappy_lab.managers.statistics import Statistics
from shappy_lab.managers.term import blamed_on
from shappy_lab.scene import InteractiveScene
from shappy_lab.sim import ranks
from shappy_lab.sim.devices import choose_backend, choose_device
from shappy_lab.sim.graphs import Action, F, Replay, fuse, record_cuda_graph
from shappy_lab.tensors import put

logger = logging.getLogger(__name__)

Observations = dict[str, Tensor]


class ManagerBasedRLEnv:
    """Many copies of one task. It works on its own copy of the config, `env.cfg`.

    Everything that `step`, `reset` and `get_observations` return is a copy, which later steps leave alone.
    """

    def __init__(self, cfg: ManagerBasedRLEnvCfg) -> None:
        self.cfg = cfg = copy.deepcopy(cfg)
        device = choose_device(cfg.sim.device, cfg.sim.backend)
        resolve_for_device(cfg, device)
        validate(cfg, "env")
        self.backend = choose_backend(cfg.sim.backend, device)
        self.compiled = device != "cpu" if cfg.sim.compile is None else cfg.sim.compile
        self._stages: list[Replay] = []
        self._edits_seen, self._cfg_seen = 0, ""
        self.world_size = ranks.count()
        torch.manual_seed(cfg.seed + ranks.rank())
        self.physics_dt, self.step_dt = cfg.sim.dt, cfg.sim.dt * cfg.decimation
        self.max_episode_length_s = cfg.episode_length_s
        self.max_episode_length = math.ceil(cfg.episode_length_s / self.step_dt - 1e-6)
        with torch.inference_mode(False), torch.no_grad():
            self.scene = InteractiveScene(cfg.scene, cfg.sim, cfg.decimation, cfg.seed)
            self.sim, self.device, self.num_envs = self.scene.sim, self.scene.device, self.scene.num_envs
            self._build_managers()
            self._check_terms()
        self._build_stages()

    def _build_managers(self) -> None:
        cfg, zeros = self.cfg, self.sim.zeros
        self.episode_length_buf, self.reward_buf = zeros(dtype=torch.long), zeros()
        self.reset_buf = zeros(dtype=torch.bool)
        """Which episodes ended in the last step."""
        self.total_steps = torch.zeros((), dtype=torch.long, device=self.device)
        """Steps taken by all environments together. Schedules read this, because it can be captured."""
        self._steps, self._everyone = 0, ~self.reset_buf
        self.statistics, self.capture_check = Statistics(self.device), CaptureCheck()
        self.health = Health(self.sim, self.statistics)
        self.scene.reset(self._everyone)
        self.sim.refresh()
        self.scene.update()
        self.command_manager = managers.CommandManager(cfg.commands, self)
        self.action_manager = managers.ActionManager(cfg.actions, self)
        self.event_manager = managers.EventManager(cfg.events, self)
        self.termination_manager = managers.TerminationManager(cfg.terminations, self)
        self.constraint_manager = managers.ConstraintManager(cfg.constraints, self)
        self.reward_manager = managers.RewardManager(cfg.rewards, self)
        self.observation_manager = managers.ObservationManager(cfg.observations, self)
        self.curriculum_manager = managers.CurriculumManager(cfg.curriculum, self)
        self._managers = (
            self.event_manager,
            self.action_manager,
            self.command_manager,
            self.termination_manager,
            self.constraint_manager,
            self.reward_manager,
            self.observation_manager,
            self.curriculum_manager,
        )
        self.num_actions = self.action_manager.total_action_dim
        self._actions = zeros(self.num_actions)
        self._final_obs = self.observation_manager.read() if cfg.compute_final_obs else {}
        self.event_manager.startup()

    def _check_terms(self) -> None:
        """Trace two real steps, then undo them."""
        initial = self.state_dict()
        self.reset()
        for _ in range(2):
            for stage, then in ((self._act, self.sim.step), (self._settle, self.sim.refresh), (self._observe, None)):
                with self.capture_check.tracing(stage.__name__):
                    stage()
                if then is not None:
                    then()
        self.capture_check.finish()
        for label, problem in self.capture_check.problems.items():
            logger.warning("%s cannot be captured, so it runs eagerly and slows the step: %s", label, problem)
        self.statistics.pop()
        self.load_state_dict(initial)

    def _build_stages(self) -> None:
        for stage in (self._act, self._settle, self._observe):
            self._stages.append(self.replayed(self.fused(stage), self.capture_check.capturable(stage.__name__)))
        self._edits_seen, self._cfg_seen = Edits.count, repr(self.cfg)

    def fused(self, method: F) -> F:
        """A bound method, compiled if this environment's terms are."""
        return fuse(method) if self.compiled else method

    def replayed(self, action: Action, capturable: bool = True) -> Replay:
        """An action that is recorded where this environment's steps would be."""
        graphed = capturable and self.device.type == "cuda" and self.cfg.sim.graphs
        return Replay(action, record_cuda_graph if graphed else None)

    @property
    def unwrapped(self) -> "ManagerBasedRLEnv":
        return self

    @property
    def common_step_counter(self) -> int:
        """Calls of `step` so far. A term that reads it cannot be captured; `total_steps` can."""
        self.capture_check.host_read = "env.common_step_counter"
        return self._steps

    def step(self, actions: Tensor) -> tuple[Observations, Tensor, Tensor, Tensor, dict[str, Any]]:
        """Advance one control step, resetting the environments whose episodes end in it.

        The order is: actions, physics, terminations and rewards, resets, kinematics, commands and observations. So
        the reward belongs to the old episode and the observation to the new one, at the cost of no second solve.

        Returns:
            Observations by group, rewards, failures, time-outs (never set together with a failure) and extras.
        """
        if actions.shape != self._actions.shape:
            raise ShappyError(f"actions must have shape {tuple(self._actions.shape)}, not {tuple(actions.shape)}")
        with torch.inference_mode(False), torch.no_grad():
            self._take_up_edits()
            self._actions.copy_(actions)
            self._steps += 1
            act, settle, observe = self._stages
            act()
            self.sim.step()
            settle()
            self.sim.refresh()
            observe()
            self.scene.tick()
            ended = self.termination_manager
            extras: dict[str, Any] = {"final_obs": copy.deepcopy(self._final_obs)} if self._final_obs else {}
            if self.constraint_manager.terms:
                extras["termination_probability"] = self.constraint_manager.termination_probability.clone()
            return (
                self.get_observations(),
                self.reward_buf.clone(),
                ended.terminated.clone(),
                ended.time_outs.clone(),
                extras,
            )

    def _act(self) -> None:
        self.sim.quarantine()
        self.scene.terrain.fill_slots()
        self.action_manager.apply(self._actions)
        self.scene.robot.limit_power()

    def _settle(self) -> None:
        self.episode_length_buf += 1
        self.total_steps += self.num_envs * self.world_size
        self.health.record_step()
        self.scene.record_step()
        self.scene.update()
        self.command_manager.record_step()
        self.reset_buf.copy_(self.termination_manager.compute())
        self.constraint_manager.compute()
        self.reward_buf.copy_(self.reward_manager.compute())
        if self._final_obs:
            for name, value in self.observation_manager.peek().items():
                self._final_obs[name].copy_(value)
        self._reset(self.reset_buf)
        self.event_manager.run_intervals()

    def _reset(self, mask: Tensor) -> None:
        self.curriculum_manager.compute(mask)
        self.scene.reset(mask)
        for manager in self._managers:
            manager.reset(mask)
        put(self.episode_length_buf, mask, 0)

    def _observe(self, mask: Tensor | None = None) -> None:
        self.scene.update()
        self.command_manager.update()
        self.observation_manager.update(self._everyone if mask is None else mask)

    def reset(self, mask: Tensor | None = None, seed: int | None = None) -> tuple[Observations, dict[str, Any]]:
        """Start new episodes where the boolean `mask` is set, or everywhere. Those cut short are not logged."""
        whole, mask = mask is None, self._everyone if mask is None else mask.to(self.device)
        if mask.dtype != torch.bool or mask.shape != self._everyone.shape:
            raise ShappyError(f"a reset mask must be a boolean tensor of shape ({self.num_envs},)")
        if seed is not None:
            torch.manual_seed(seed)
        with torch.inference_mode(False), torch.no_grad():
            self._take_up_edits()
            self.reset_buf.zero_()
            self._reset(mask)
            self.sim.refresh()
            self._observe(mask)
            if whole:
                self.scene.tick(restart=True)
            return self.get_observations(), {}

    def get_observations(self) -> Observations:
        return self.observation_manager.read()

    def pop_log(self) -> dict[str, float]:
        """Statistics of the episodes that ended since the last call. It waits for the device, and reports faults."""
        log = self.statistics.pop()
        self.health.review(log)
        return log

    def _take_up_edits(self) -> None:
        """Let edits of `env.cfg` take effect. A recording holds the old Python values, so it is made again."""
        if not self._stages or Edits.count == self._edits_seen:
            return
        if (text := repr(self.cfg)) != self._cfg_seen:
            self._cfg_seen = text
            for manager in self._managers:
                manager.sync()
            for stage in self._stages:
                stage.forget()
        self._edits_seen = Edits.count

    def _stateful_terms(self) -> dict[str, managers.ManagerTermBase]:
        return {label: term for manager in self._managers for label, term in manager.stateful_terms().items()}

    def share_progress(self) -> None:
        """With several ranks, give all of them the same curriculum."""
        for term in self._stateful_terms().values():
            ranks.average([getattr(term, name) for name in term.pooled])
            ranks.follow_first([getattr(term, name) for name in term.checkpointed if name not in term.pooled])

    def state_dict(self) -> dict[str, Any]:
        """Training progress: step counts, terrain levels and the state of curricula. Episodes are not kept."""
        return {
            "steps": self._steps,
            "total_steps": self.total_steps.clone(),
            "terrain": self.scene.terrain.state_dict(),
            "terms": {label: state for label, term in self._stateful_terms().items() if (state := term.state_dict())},
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore progress, perhaps saved with another number of environments, and start new episodes."""
        self._steps = state["steps"]
        self.total_steps.copy_(state["total_steps"])
        self.scene.terrain.load_state_dict(state["terrain"])
        for label, term in self._stateful_terms().items():
            if label in state["terms"]:
                with blamed_on(label):
                    term.load_state_dict(state["terms"][label])
        self.reset()

    def close(self) -> None:
        """Nothing is held open. This exists for code written against other environments."""
