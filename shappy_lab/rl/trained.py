"""A trained policy, opened from its run folder."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from rsl_rl.models import MLPModel

from shappy_lab.config import apply_override, validate
from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.errors import ShappyError
from shappy_lab.rl.compatibility import require_fit, signature
from shappy_lab.rl.models import build_actor
from shappy_lab.rl.runs import Setup, find_checkpoint, read_checkpoint
from shappy_lab.rl.wiring import Wiring


@dataclass
class TrainedPolicy:
    """An actor on the CPU with the setup that it was trained in. `env` is a small instance of that setup."""

    setup: Setup
    actor: MLPModel
    env: ManagerBasedRLEnv
    checkpoint: Path | None = None

    @property
    def signature(self) -> dict[str, Any]:
        return signature(self.env, self.setup.agent)

    @staticmethod
    def load(name: str | Path, task: str | None = None, overrides: Sequence[str] = ()) -> "TrainedPolicy":
        """Open a run folder, a checkpoint file in one, or `pretrained` for `task`."""
        run, path = find_checkpoint(name, task)
        saved, setup = read_checkpoint(path), run.setup()
        if task not in (None, setup.task):
            raise ShappyError(f"{run.folder} is a run of {setup.task}, not of {task}")
        for override in overrides:
            apply_override({"env": setup.env, "agent": setup.agent}, override)
        validate(setup.agent, "agent")
        policy = TrainedPolicy.untrained(setup)
        require_fit(saved, policy.env, setup.agent, "policy")
        policy.actor.load_state_dict(saved["actor_state_dict"])
        policy.checkpoint = path
        return policy

    @staticmethod
    def untrained(setup: Setup) -> "TrainedPolicy":
        """A fresh actor for `setup`, to load weights into. Torch's random state is left as it was."""
        cfg = copy.deepcopy(setup.env)
        cfg.scene.num_envs, cfg.sim.device, cfg.sim.backend, cfg.sim.compile = 16, "cpu", "mujoco", False
        with torch.random.fork_rng():
            env = ManagerBasedRLEnv(cfg)
            actor = build_actor(Wiring(env, setup.agent))
        return TrainedPolicy(setup, actor.eval(), env)
