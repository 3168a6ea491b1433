"""An environment and an algorithm: iterating, saving and restoring. It knows no folder."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.envs.preflight import preflight
from shappy_lab.envs.side import side_cfg
from shappy_lab.errors import ConfigError, ShappyError
from shappy_lab.rl.algorithms.algorithm import Transition
from shappy_lab.rl.cfg import RslRlOnPolicyRunnerCfg
from shappy_lab.rl.networks.layout import ObservationShapes
from shappy_lab.rl.signature import require_fit, signature
from shappy_lab.sim import ranks
from shappy_lab.sim.graphs import Recorder
from shappy_lab.training.plan import Plan, Start
from shappy_lab.training.teachers import Teacher

Monitor = Callable[["Trainer", bool], dict[str, float] | None]
"""Called after each iteration, with whether it is the last. What it returns is logged."""


class Diverged(ShappyError):
    """The one error after which the weights are not worth saving."""


def seed_learner(seed: int) -> None:
    """Seed torch's own generators, apart from the environment's random state and from the other ranks'."""
    torch.manual_seed((seed + 2**31 + ranks.rank()) % 2**63)


def environment_for(plan: Plan, num_envs: int | None = None, recorder: Recorder | None = None) -> ManagerBasedRLEnv:
    """What is added for the teachers' sake stays out of the plan's setup."""
    cfg = plan.setup.env.copy()
    cfg.sim.compile = plan.should_compile()
    cfg.scene.num_envs = num_envs or cfg.scene.num_envs
    for number, teacher in enumerate(plan.teachers):
        teacher.lend_groups(cfg, number)
    return ManagerBasedRLEnv(cfg, recorder)


def start_environment(env: ManagerBasedRLEnv, plan: Plan) -> None:
    """Bring the schedules and curricula to where the starting checkpoint left them, if it is of the same task."""
    start = plan.start
    state = start.contents["infos"].get("env") if start is not None and start.same_task else None
    if state is not None and plan.resumes:
        return env.load_state_dict(state)
    preflight(env)
    if state is not None:
        try:
            env.load_state_dict(state)
        except ConfigError:  # another field: its curriculum starts afresh
            env.load_clock(state)
    if plan.setup.agent.schedules_from is not None:
        env.clock.set_progress(plan.setup.agent.schedules_from)
        env.reset()


class Trainer:
    def __init__(self, env: ManagerBasedRLEnv, agent: RslRlOnPolicyRunnerCfg, teachers: Sequence[Teacher] = ()) -> None:
        """`teachers` have lent their groups to the environment's config."""
        for teacher in teachers:
            teacher.require_fit(env)
        self.env = env
        self.agent = agent
        self.algorithm = agent.learner().build(env, agent, teachers)
        self.steps_per_iteration = agent.num_steps_per_env * env.num_envs * ranks.count()
        self.iterations_done = 0
        self.steps_done = 0
        self.seconds_trained = 0.0
        """Over all the run's sittings, without start-up."""
        self.first_progress = 0.0
        """Where the schedules stood when the run began. It is above 0 in a run that fine-tunes another."""

    @staticmethod
    def of(plan: Plan, num_envs: int | None = None, recorder: Recorder | None = None) -> "Trainer":
        seed_learner(plan.setup.env.seed)
        trainer = Trainer(environment_for(plan, num_envs, recorder), plan.setup.agent, plan.teachers)
        start = plan.start
        if start is not None and start.resumes:
            trainer.resume(start.contents, keep_random_state="env.seed" not in start.changed)
        elif start is not None:
            trainer.start_from(start)
        start_environment(trainer.env, plan)
        if not plan.resumes:
            trainer.first_progress = float(trainer.env.clock.progress)
        for path, apply_again in trainer.algorithm.restart_settings().items():
            if start is not None and path in start.changed:
                apply_again()
        return trainer

    def resume(self, checkpoint: dict[str, Any], keep_random_state: bool = True) -> None:
        """Restore all but the environment."""
        require_fit(checkpoint, self.env, self.agent, "policy", "training")
        infos = checkpoint["infos"]
        self.algorithm.load_state_dict(checkpoint)
        self.iterations_done = checkpoint["iter"] + 1
        self.steps_done = infos["steps"]
        self.seconds_trained = infos["seconds"]
        self.first_progress = infos["first_progress"]
        if keep_random_state:
            torch.set_rng_state(infos["rng"])
            seed = int(torch.randint(2**62, ()))
            seed_learner(seed)
            self.env.random_state.seed(seed + ranks.rank())

    def start_from(self, start: Start) -> None:
        """Take another run's weights."""

        def old_task(num_envs: int) -> ManagerBasedRLEnv:
            env = ManagerBasedRLEnv(side_cfg(start.env_cfg, num_envs, str(self.env.device)))
            env.load_state_dict(start.contents["infos"]["env"])
            return env

        require_fit(start.contents, self.env, self.agent, "policy")
        self.algorithm.load_weights(start.contents, old_task)

    def share_weights(self) -> None:
        """Give every rank the first one's networks."""
        modules = self.algorithm.modules().values()
        ranks.follow_first([value for module in modules for value in module.state_dict().values()])

    def collect(self) -> None:
        """One rollout."""
        observations = self.env.get_observations()
        with torch.inference_mode():
            for _ in range(self.agent.num_steps_per_env):
                actions = self.algorithm.act(observations)
                observations, rewards, terminated, time_outs, extras = self.env.step(actions)
                transition = Transition(
                    rewards=rewards,
                    dones=terminated | time_outs,
                    time_outs=time_outs & (not self.env.cfg.is_finite_horizon),
                    termination_probability=extras.get("termination_probability"),
                    observations=observations,
                    final_observations=extras.get("final_obs"),
                )
                self.algorithm.record(transition)
            self.algorithm.finish_rollout(observations)

    def iterate(self) -> dict[str, float]:
        """Collect and learn once. Returns the values for the log."""
        self.collect()
        log = self.env.pop_log()
        losses, statistics = self.algorithm.update()
        if not all(map(math.isfinite, losses.values())):
            raise Diverged(
                f"learning diverged in iteration {self.iterations_done}; the checkpoints before it are intact"
            )
        self.env.share_progress()
        self.iterations_done += 1
        self.steps_done += self.steps_per_iteration
        return log | statistics | {f"Loss/{name}": value for name, value in losses.items()}

    def state_dict(self) -> dict[str, Any]:
        """A checkpoint's contents, in rsl_rl's layout."""
        infos = task_infos(self.env, self.agent) | {
            "steps": self.steps_done,
            "seconds": self.seconds_trained,
            "first_progress": self.first_progress,
        }
        return self.algorithm.state_dict() | {"iter": self.iterations_done - 1, "infos": infos}


def task_infos(env: ManagerBasedRLEnv, agent: RslRlOnPolicyRunnerCfg) -> dict[str, Any]:
    """What a checkpoint keeps of the environment."""
    return {
        "env": env.state_dict(),
        "rng": torch.get_rng_state(),
        "signature": signature(env, agent),
        "shapes": vars(ObservationShapes.of(env)),
    }
