"""`--runner rsl_rl`: its own runner, PPO and logger, in a run folder of ours."""

import math
import time
from typing import Any

from rsl_rl.runners import OnPolicyRunner

from shappy_lab.config import to_data
from shappy_lab.errors import ShappyError
from shappy_lab.rl import RslRlPpoAlgorithmCfg
from shappy_lab.rl.cfg import STOCK_PPO_FIELDS
from shappy_lab.rl.signature import require_fit
from shappy_lab.rl.wrapper import RslRlVecEnvWrapper
from shappy_lab.sim import ranks
from shappy_lab.training.budget import Budget
from shappy_lab.training.loop import catching_signals, pace_schedules
from shappy_lab.training.options import TrainOptions
from shappy_lab.training.plan import Plan
from shappy_lab.training.trainer import environment_for, seed_learner, start_environment, task_infos
from shappy_lab.training.writer import RunWriter


def fit_plan(plan: Plan, options: TrainOptions) -> None:
    """Refuse what the stock runner cannot do, and take out of the config the defaults that it has no use for."""
    setup = plan.setup
    agent = setup.agent
    unsupported = {
        "an encoder or experts": agent.actor.encoder or agent.actor.experts,
        "teachers, or another algorithm than PPO": not isinstance(agent.learner(), RslRlPpoAlgorithmCfg),
        "constraints": any((to_data(setup.env.constraints) or {}).values()),
        "--max_seconds": math.isfinite(plan.budget.seconds),
        "--video or monitors": options.video or options.monitors,
        "--workers or torchrun": (options.workers or 1) > 1 or ranks.count() > 1,
    }
    for name, asked in unsupported.items():
        if asked:
            raise ShappyError(f"--runner rsl_rl cannot train with {name}")
    stock = RslRlPpoAlgorithmCfg(**{name: getattr(agent.algorithm, name) for name in STOCK_PPO_FIELDS})
    ours = to_data(agent.algorithm)
    dropped = [f"agent.algorithm.{name}" for name, value in to_data(stock).items() if value != ours.get(name)]
    dropped += ["agent.evaluation"] * (agent.evaluation is not None)
    dropped += [f"agent.{role}.output_gain" for role in ("actor", "critic") if getattr(agent, role).output_gain != 1]
    for path in filter(setup.is_overridden, dropped):
        raise ShappyError(f"--runner rsl_rl has no {path}")
    agent.algorithm = stock
    agent.evaluation = None
    agent.actor.output_gain = agent.critic.output_gain = 1.0
    if dropped:
        plan.notes.append(f"rsl_rl's runner has none of these, so the run goes without: {', '.join(dropped)}")


class StockTrainer(OnPolicyRunner):
    """Only `save` is ours, so that each checkpoint is written whole and holds its config."""

    current_learning_iteration: int | None

    def __init__(self, plan: Plan) -> None:
        seed_learner(plan.setup.env.seed)
        self._agent = agent = plan.setup.agent
        task = environment_for(plan)
        cfg = agent.to_rsl_rl()
        if agent.logger == "wandb":
            cfg["logger"] = {"class_name": "WandbLogWriter", "project_name": agent.wandb_project}
        super().__init__(RslRlVecEnvWrapper(task, agent.num_steps_per_env), cfg, device=str(task.device))
        self.logger.git_status_repos = []  # or it would save a diff of whatever repository holds the packages
        self._infos = {"steps": 0, "seconds": 0.0, "first_progress": 0.0}
        start = plan.start
        if start is not None:
            require_fit(start.contents, task, agent, *(("policy", "training") if start.resumes else ("policy",)))
            self.alg.actor.load_state_dict(start.contents["actor_state_dict"])
        start_environment(task, plan)
        if start is not None and start.resumes:
            self.alg.load(start.contents, None, strict=True)
            self.current_learning_iteration = start.contents["iter"]
            self._infos = {key: start.contents["infos"][key] for key in self._infos}
        else:
            self._infos["first_progress"] = float(task.clock.progress)
        if start is not None and "agent.algorithm.learning_rate" in start.changed:
            for group in self.alg.optimizer.param_groups:
                group["lr"] = self.alg.learning_rate = agent.algorithm.learning_rate
        if start is not None and "agent.init_noise_std" in start.changed:
            self.alg.actor.distribution.log_std_param.data.fill_(math.log(agent.init_noise_std))

    def state_dict(self) -> dict[str, Any]:
        iteration = -1 if self.current_learning_iteration is None else self.current_learning_iteration
        return self.alg.save() | {"iter": iteration, "infos": task_infos(self.env.unwrapped, self._agent) | self._infos}

    def save(self, path: str, infos: dict[str, Any] | None = None) -> None:
        self.logger.save_model(str(self._writer.save(self.state_dict())), self.current_learning_iteration)

    def run(self, writer: RunWriter, budget: Budget) -> bool:
        """Train, and save a last checkpoint. Returns whether a signal ended it."""
        self._writer = writer
        self.logger.log_dir = str(writer.folder)
        clock = self.env.unwrapped.clock
        first = self.state_dict()["iter"] + 1
        earlier_seconds = self._infos["seconds"]
        progress = pace_schedules(float(clock.progress), self._infos["first_progress"], budget.share_of_run(first, 0))
        clock.set_progress(progress(0.0))
        began = time.perf_counter()

        def after_iteration(_: object, iteration: int, *logs: object) -> None:
            clock.set_progress(progress(budget.share_spent(iteration + 1 - first, 0)))
            self._infos["steps"] += self._agent.num_steps_per_env * self.env.num_envs
            self._infos["seconds"] = earlier_seconds + time.perf_counter() - began
            if signalled.is_set():
                writer.save(self.state_dict())
                raise KeyboardInterrupt  # which is how its loop expects to be stopped

        self.iteration_callbacks.append(after_iteration)
        with catching_signals() as signalled:
            try:
                self.learn(budget.iterations)
            except KeyboardInterrupt:
                return True
        return False
