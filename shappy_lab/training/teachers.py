"""Teachers for distillation: opening them, checking that they fit the student's task, and keeping them in its run."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from shappy_lab.config import differences, to_data
from shappy_lab.config.classes import children
from shappy_lab.envs import ManagerBasedRLEnv, ManagerBasedRLEnvCfg
from shappy_lab.errors import ConfigError
from shappy_lab.managers import ObservationGroupCfg
from shappy_lab.rl import RslRlOnPolicyRunnerCfg
from shappy_lab.rl.signature import action_signature, group_signature
from shappy_lab.runs import Run, TrainedPolicy
from shappy_lab.runs.checkpoint import write_checkpoint
from shappy_lab.runs.folder import write_info, write_setup


@dataclass
class Teacher:
    policy: TrainedPolicy
    kinds: list[str] = field(default_factory=list)
    """The terrain kinds that it was named for, if any."""
    groups: dict[str, str] = field(default_factory=dict)
    """For each group that it reads, the group of the student's environment that supplies it."""

    @property
    def actor(self) -> Any:
        return self.policy.actor

    @property
    def agent(self) -> RslRlOnPolicyRunnerCfg:
        return self.policy.setup.agent

    @staticmethod
    def open(text: str, task: str) -> "Teacher":
        """From `RUN`, or `KIND,KIND=RUN`. `task` says whose policy `pretrained` is."""
        kinds, _, run = ("", "", text) if Path(text).exists() or "=" not in text else text.partition("=")
        return Teacher(
            TrainedPolicy.load(run, task if run == "pretrained" else None), list(filter(None, kinds.split(",")))
        )

    def _refuse(self, reason: str) -> ConfigError:
        return ConfigError(f"the teacher {self.policy.path} does not fit this task: {reason}")

    def lend_groups(self, cfg: ManagerBasedRLEnvCfg, number: int) -> None:
        """Add to the student's config a copy of each group that the teacher reads with another history."""
        theirs = children(self.policy.setup.env.observations)
        ours = children(cfg.observations)
        if (mine := self.policy.setup.env.scene.robot.mjcf_path().name) != (other := cfg.scene.robot.mjcf_path().name):
            raise self._refuse(f"its robot is {mine}, and the task's is {other}")
        for name in self.policy.setup.agent.obs_groups["actor"]:
            if ours.get(name) is None:
                raise self._refuse(f"it reads the observation group '{name}', which the task lacks")
            self.groups[name] = name
            if isinstance(ours[name], ObservationGroupCfg):
                history = {key: getattr(theirs[name], key) for key in ("history_length", "history_layout")}
                if any(getattr(ours[name], key) != value for key, value in history.items()):
                    self.groups[name] = f"{name}@teacher{number}"
                    ours[self.groups[name]] = ours[name].replace(**history)

    def require_fit(self, env: ManagerBasedRLEnv) -> None:
        def described(env: ManagerBasedRLEnv, names: dict[str, str]) -> dict[str, Any]:
            groups = {own: group_signature(env, name) for own, name in names.items()}
            terms = env.observation_manager.terms
            layout = env.scene.robot.layout
            for own, name in names.items():
                for term, entry in (groups[own] or {}).items():
                    if f"{name}/{term}" in terms:
                        entry["func"] = to_data(terms[f"{name}/{term}"].cfg.func, "func")
            pose = dict(zip(layout.joint_names, to_data(layout.default_joint_pos.round(6)), strict=True))
            return action_signature(env) | {"observations": groups, "default_joint_pos": pose}

        saved = described(self.policy.env, {name: name for name in self.groups})
        if found := differences(saved, described(env, self.groups), "env"):
            raise self._refuse("; ".join(found))


def keep_teachers(run_folder: Path, teachers: Sequence[Teacher]) -> None:
    """Copy each teacher's config, files and actor into the student's run, which then resumes without them."""
    for number, teacher in enumerate(teachers):
        folder = run_folder / "teachers" / str(number)
        setup = teacher.policy.setup.copy()
        write_setup(folder, setup)
        weights = {name: value.cpu() for name, value in teacher.actor.state_dict().items()}
        infos = {"signature": teacher.policy.signature, "setup": setup.to_data(folder)}
        write_checkpoint(folder / "model_0.pt", {"actor_state_dict": weights, "infos": infos})
        write_info(folder, setup)


def kept_teachers(run: Run) -> list[Teacher]:
    folders = [path for path in run.folder.glob("teachers/*") if path.name.isdigit()]
    return [Teacher(TrainedPolicy.load(path)) for path in sorted(folders, key=lambda path: int(path.name))]
