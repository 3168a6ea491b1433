"""The environment: managers around a simulator, in a step that never waits for the device."""

import contextlib
import copy
import gc
import logging
import math
from collections.abc import Callable, Iterator
from typing import Any, cast

import torch
from torch import Tensor

from shappy_lab import managers
from shappy_lab.config import resolve_for_device, validate
from shappy_lab.envs.cfg import ManagerBasedRLEnvCfg
from shappy_lab.envs.edits import EditWatcher, is_editable
from shappy_lab.envs.health import Health
from shappy_lab.errors import ConfigError, ShappyError
from shappy_lab.managers.capture import CaptureCheck
from shappy_lab.managers.clock import TrainingClock
from shappy_lab.managers.statistics import Statistics
from shappy_lab.managers.term import blamed_on
from shappy_lab.scene import InteractiveScene
from shappy_lab.sim import ranks
from shappy_lab.sim.devices import choose_backend, choose_device
from shappy_lab.sim.graphs import Action, Fused, Recorder, Replay, record_cuda_graph
from shappy_lab.sim.state import RandomState, find_tensors
from shappy_lab.tensors import put

logger = logging.getLogger(__name__)

Observations = dict[str, Tensor]


class ManagerBasedRLEnv:
    """Many copies of one task. It works on its own copy of the config, `env.cfg`, and has its own random state.

    Everything that `step`, `reset` and `get_observations` return is a copy, which later steps leave alone.
    """

    not_state = ("cfg", "random_state", "stages", "compiled_functions")

    def __init__(self, cfg: ManagerBasedRLEnvCfg, recorder: Recorder | None = None) -> None:
        """`recorder` replaces the device's own way of recording the step, which on a CPU is none."""
        self.cfg = cfg = copy.deepcopy(cfg)
        device = choose_device(cfg.sim.device, cfg.sim.backend)
        resolve_for_device(cfg, device)
        validate(cfg, "env")
        self.backend = choose_backend(cfg.sim.backend, device)
        self.compiled = device != "cpu" if cfg.sim.compile is None else cfg.sim.compile
        self.compiled_functions: dict[str, Fused] = {}
        self.stages: list[Replay] = []
        self._recorder = recorder or (record_cuda_graph if device != "cpu" and cfg.sim.graphs else None)
        self._closed = False
        self.world_size = ranks.count()
        self.physics_dt = cfg.sim.dt
        self.step_dt = cfg.sim.dt * cfg.decimation
        self.random_state = RandomState(torch.device(device))
        self.random_state.seed(cfg.seed + ranks.rank())
        with self._working():
            self.scene = InteractiveScene(cfg.scene, cfg.sim, cfg.decimation, cfg.seed)
            self.sim = self.scene.sim
            self.device = self.scene.device
            self.num_envs = self.scene.num_envs
            self._build_managers()
            self._edits = EditWatcher(cfg)
            self._check_terms()
        self.forget_recordings()

    @contextlib.contextmanager
    def _working(self) -> Iterator[None]:
        if self._closed:
            raise ShappyError("the environment has been closed")
        with torch.inference_mode(False), torch.no_grad(), self.random_state.in_use():
            yield

    def _build_managers(self) -> None:
        cfg = self.cfg
        self.episode_length_buf = self.sim.zeros(dtype=torch.long)
        self.reward_buf = self.sim.zeros()
        self.reset_buf = self.sim.zeros(dtype=torch.bool)
        """Which episodes ended in the last step."""
        self.clock = TrainingClock(self.device, self.num_envs * self.world_size, cfg.budget_steps)
        self.total_steps = self.clock.total_steps
        """Steps taken by all environments together. Unlike `common_step_counter`, it can be captured."""
        self._steps = 0
        self._everyone = ~self.reset_buf
        self.statistics = Statistics(self.device)
        self.capture_check = CaptureCheck()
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
        self._actions = self.sim.zeros(self.num_actions)
        self._final_obs = self.observation_manager.read() if cfg.compute_final_obs else {}
        self.event_manager.startup()

    def _check_terms(self) -> None:
        """Trace two real steps, then undo them."""
        initial = self.state_dict()
        self.reset()
        for _ in range(2):
            with self.capture_check.tracing("_pre_physics"):
                self._pre_physics()
            self._step_physics()
            with self.capture_check.tracing("_post_physics"):
                self._post_physics()
            self.sim.refresh()
            with self.capture_check.tracing("_observe"):
                self._observe()
        self.capture_check.finish()
        for label, problem in self.capture_check.problems.items():
            logger.warning("%s cannot be captured, so it runs eagerly and slows the step: %s", label, problem)
        self.statistics.pop()
        self.load_state_dict(initial)

    def forget_recordings(self) -> None:
        """Compile and record the step anew, because a Python value that it reads has changed."""
        named: dict[str, Action] = {
            "the action stage": self._pre_physics,
            "the reward and reset stage": self._post_physics,
            "the observation stage": self._observe,
        }
        self.stages = [
            self.replayed(self.fused(stage, name), name, self, self.capture_check.capturable(stage.__name__))
            for name, stage in named.items()
        ]

    def fused[F: Callable[..., Any]](self, method: F, name: str) -> F:
        """A bound method, compiled if this environment's terms are. `name` is for warnings."""
        if not self.compiled:
            return method
        self.compiled_functions[name] = Fused(method, name)
        return cast(F, self.compiled_functions[name])

    def replayed(self, action: Action, name: str, state_of: object, capturable: bool = True) -> Replay:
        """An action on the tensors of `state_of`, recorded if this environment's steps would be."""
        recorder = self._recorder if capturable else None
        return Replay(action, name, recorder, lambda: find_tensors(state_of), self.device)

    @property
    def replays_or_compiles(self) -> bool:
        return self.compiled or self._recorder is not None

    @property
    def unwrapped(self) -> "ManagerBasedRLEnv":
        return self

    @property
    def max_episode_length_s(self) -> float:
        return self.cfg.episode_length_s

    @property
    def max_episode_length(self) -> int:
        return math.ceil(self.cfg.episode_length_s / self.step_dt - 1e-6)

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
        with self._working():
            if actions.shape != self._actions.shape:
                raise ShappyError(f"actions must have shape {tuple(self._actions.shape)}, not {tuple(actions.shape)}")
            self._take_up_edits()
            self._actions.copy_(actions)
            self._steps += 1
            pre_physics, post_physics, observe = self.stages
            pre_physics()
            self._step_physics()
            post_physics()
            self.sim.refresh()
            observe()
            self.scene.tick()
            extras: dict[str, Any] = {"final_obs": copy.deepcopy(self._final_obs)} if self._final_obs else {}
            if self.constraint_manager.terms:
                extras["termination_probability"] = self.constraint_manager.termination_probability.clone()
            return (
                self.get_observations(),
                self.reward_buf.clone(),
                self.termination_manager.terminated.clone(),
                self.termination_manager.time_outs.clone(),
                extras,
            )

    def _pre_physics(self) -> None:
        self.sim.quarantine()
        self.scene.terrain.fill_slots()
        self.action_manager.apply(self._actions)
        self.scene.robot.limit_power()

    def _step_physics(self) -> None:
        self.sim.step()

    def _post_physics(self) -> None:
        self.episode_length_buf += 1
        self.clock.tick()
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
        self.scene.lift_out_of_ground(self.reset_buf if mask is None else mask)
        self.command_manager.update()
        self.observation_manager.update(self._everyone if mask is None else mask)

    def reset(self, mask: Tensor | None = None, seed: int | None = None) -> tuple[Observations, dict[str, Any]]:
        """Start new episodes where the boolean `mask` is set, or everywhere. Those cut short are not logged."""
        if seed is not None:
            self.random_state.seed(seed)
        with self._working():
            whole = mask is None
            mask = self._everyone if mask is None else mask.to(self.device)
            if mask.dtype != torch.bool or mask.shape != self._everyone.shape:
                raise ShappyError(f"a reset mask must be a boolean tensor of shape ({self.num_envs},)")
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
        """Let edits of `env.cfg` take effect. One that cannot is undone, with any made beside it, and raises."""
        if not self._edits.is_edited():
            return
        try:
            validate(self.cfg, "env")
            paths = self._edits.changed_paths()
            for path in paths:
                if not is_editable(path):
                    raise ConfigError(f"{path} cannot change in a running environment; build a new one")
            in_tensors = {path for manager in self._managers for path in manager.take_up_edits(paths)}
        except ConfigError:
            self._edits.undo()
            for manager in self._managers:
                manager.take_up_edits([])
            self.forget_recordings()
            raise
        self._edits.accept()
        if set(paths) - in_tensors:
            self.forget_recordings()

    def _stateful_terms(self) -> dict[str, managers.ManagerTermBase]:
        return {label: term for manager in self._managers for label, term in manager.stateful_terms().items()}

    def share_progress(self) -> None:
        """With several ranks, give all of them the same curriculum."""
        terms = self._stateful_terms().values()
        ranks.average([getattr(term, name) for term in terms for name in term.pooled])
        ranks.follow_first([getattr(term, n) for term in terms for n in term.checkpointed if n not in term.pooled])

    def state_dict(self) -> dict[str, Any]:
        """Training progress: the clock, terrain levels and the state of curricula. Episodes are not kept."""
        return {
            "steps": self._steps,
            "total_steps": self.total_steps.clone(),
            "progress": float(self.clock.progress),
            "terrain": self.scene.terrain.state_dict(),
            "terms": {label: state for label, term in self._stateful_terms().items() if (state := term.state_dict())},
        }

    def load_clock(self, state: dict[str, Any]) -> None:
        self._steps = state["steps"]
        self.total_steps.copy_(state["total_steps"])
        self.clock.progress.fill_(state["progress"])

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore progress, perhaps saved with another number of environments, and start new episodes."""
        self.load_clock(state)
        self.scene.terrain.load_state_dict(state["terrain"])
        for label, term in self._stateful_terms().items():
            if label in state["terms"]:
                with blamed_on(label):
                    term.load_state_dict(state["terms"][label])
        self.reset()

    def close(self) -> None:
        """Free the simulator, the recordings and all other state now, and not at some later garbage collection."""
        on_gpu = not self._closed and self.device.type == "cuda"
        if on_gpu:
            torch.cuda.synchronize(self.device)
        cfg = self.cfg
        vars(self).clear()
        self.cfg = cfg
        self._closed = True
        if on_gpu:
            gc.collect()
            torch.cuda.empty_cache()
