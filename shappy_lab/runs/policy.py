"""A trained policy, opened from its run folder."""

import functools
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from shappy_lab.config import to_data, validate
from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.envs.side import side_cfg
from shappy_lab.errors import ConfigError, ShappyError
from shappy_lab.rl.networks.layout import ObservationLayout, ObservationShapes
from shappy_lab.rl.signature import require_fit, signature
from shappy_lab.runs.checkpoint import Checkpoint
from shappy_lab.runs.folder import find_checkpoint
from shappy_lab.runs.setup import Setup


class TrainedPolicy:
    """An actor on the CPU, with the setup that it was trained in."""

    def __init__(
        self, setup: Setup, checkpoint: Checkpoint | None = None, env: ManagerBasedRLEnv | None = None
    ) -> None:
        """Without a checkpoint its weights are fresh. Torch's random state is left as it was."""
        self.setup = setup
        self.checkpoint = checkpoint
        if env is not None:
            self.env = env
        validate(setup.agent, "agent")
        saved = checkpoint.infos.get("shapes") if checkpoint is not None and not setup.overridden else None
        self.shapes = ObservationShapes(**saved) if saved else ObservationShapes.of(self.env)
        with torch.random.fork_rng(devices=[]):
            self.actor: Any = setup.agent.learner().build_actor(ObservationLayout(self.shapes, setup.agent)).eval()
        if checkpoint is not None:
            self.actor.load_state_dict(checkpoint.contents["actor_state_dict"])

    def __getstate__(self) -> dict[str, Any]:
        """A simulator cannot be pickled, and is built again where it is needed."""
        return {name: value for name, value in vars(self).items() if name != "env"}

    @staticmethod
    def load(name: str | Path, task: str | None = None, overrides: Sequence[str] = ()) -> "TrainedPolicy":
        """Open a run folder's best checkpoint, a checkpoint file in one, or `pretrained` for `task`."""
        checkpoint = find_checkpoint(name, task)
        setup = checkpoint.setup()
        if task not in (None, setup.task):
            raise ShappyError(f"{checkpoint.run.folder} is a run of {setup.task}, not of {task}")
        setup.override(overrides)
        return TrainedPolicy(setup, checkpoint)

    @functools.cached_property
    def env(self) -> ManagerBasedRLEnv:
        """One world of its task, on the CPU. It is built when it is first needed, and checked against the weights."""
        robot = self.setup.env.scene.robot
        if self.checkpoint is not None and not robot.mjcf_path().is_file():
            raise ConfigError(
                f"the robot file {robot.mjcf} that {self.checkpoint.path} was trained with is gone. Put it back, or, "
                "in a run of format 1, give its new place in the run's params/"
            )
        env = ManagerBasedRLEnv(side_cfg(self.setup.env, num_envs=1))
        if self.checkpoint is not None:
            require_fit(self.checkpoint.contents, env, self.setup.agent, "policy")
        return env

    @property
    def path(self) -> Path | None:
        return self.checkpoint.path if self.checkpoint else None

    @property
    def signature(self) -> dict[str, Any]:
        return signature(self.env, self.setup.agent)

    def as_function(self, device: torch.device | str = "cpu") -> Any:
        """A callable from an environment's observations to mean actions. `reset(mask)` clears its recurrent state."""
        from shappy_lab.rl.networks.models import Policy

        return Policy(self.actor.to(device))

    def fingerprint(self) -> str:
        """A digest of the weights and of the gains and scales that they act through."""
        env = self.setup.env
        digest = hashlib.sha256(
            json.dumps(to_data([env.scene.robot.actuators, env.actions, env.action_limit])).encode()
        )
        for tensor in self.actor.state_dict().values():
            digest.update(tensor.cpu().numpy().tobytes())
        return digest.hexdigest()[:16]
