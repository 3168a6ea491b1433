"""rsl_rl's runner, with safe checkpoints, a time budget and a progress bar."""

import contextlib
import io
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from rsl_rl.runners import OnPolicyRunner
from rsl_rl.utils.logger import Logger
from tabulate import tabulate
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from shappy_lab.config import to_data
from shappy_lab.envs import ManagerBasedRLEnv, ManagerBasedRLEnvCfg
from shappy_lab.errors import ShappyError
from shappy_lab.rl.anchor import CLONING_ENVS, Anchor
from shappy_lab.rl.cfg import RslRlOnPolicyRunnerCfg
from shappy_lab.rl.compatibility import require_fit, signature
from shappy_lab.rl.diagnostics import Alarms
from shappy_lab.rl.distillation import Distillation
from shappy_lab.rl.learner import Learner
from shappy_lab.rl.ppo import PPO
from shappy_lab.rl.runs import Run, write_checkpoint
from shappy_lab.rl.teachers import Teacher
from shappy_lab.rl.wiring import Wiring
from shappy_lab.rl.wrapper import RslRlVecEnvWrapper
from shappy_lab.sim import ranks

Monitor = Callable[["Runner", Run, bool], dict[str, float]]
"""Called after each iteration, with whether it is the last. What it returns is logged."""


class _Finished(Exception):
    """Leaves rsl_rl's loop, which has no other exit than its iteration count."""


class _Diverged(ShappyError):
    """The one error after which the weights are not worth saving."""


class _Built:
    """Hands rsl_rl's runner an algorithm that exists already."""

    @staticmethod
    def construct_algorithm(obs: object, env: object, cfg: dict[str, Any], device: str) -> Learner:
        return cfg["algorithm"]["learner"]


class _QuietLogger(Logger):
    """Writes rsl_rl's scalars without its page of text, and without a diff of the user's repository."""

    finished = False

    def log(self, **arguments: Any) -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            super().log(**arguments)
        if self.finished:
            raise _Finished

    def _store_code_state(self) -> list[str]:
        return []

    def abort_logging_writer(self) -> None:
        if not self.finished:
            super().abort_logging_writer()


class Runner(OnPolicyRunner):
    alg: Learner
    current_learning_iteration: int | None

    def __init__(self, env: ManagerBasedRLEnv, agent: RslRlOnPolicyRunnerCfg, teachers: Sequence[Teacher] = ()) -> None:
        """An agent with `distillation` needs `teachers`, who have lent their groups to the environment's config."""
        self.task_env, self.agent, wiring = env, agent, Wiring(env, agent)
        for teacher in teachers:
            teacher.require_fit(env)
        learner = PPO(wiring) if agent.distillation is None else Distillation(wiring, teachers)
        cfg = agent.to_rsl_rl() | {"algorithm": {"class_name": _Built, "learner": learner}, "check_for_nan": False}
        super().__init__(RslRlVecEnvWrapper(env, agent.num_steps_per_env), cfg, device=str(env.device))
        self.seconds_trained = 0.0
        """Training time of this run so far, over all its sittings, without start-up."""
        self.interrupted = False
        self._signature = signature(env, agent)

    def _configure_multi_gpu(self) -> None:
        """The process group is joined before the environment is built, on a CPU too."""
        self.gpu_world_size, self.gpu_global_rank, self.is_distributed = ranks.count(), ranks.rank(), ranks.count() > 1

    @property
    def iterations_done(self) -> int:
        return 0 if self.current_learning_iteration is None else self.current_learning_iteration + 1

    def save(self, path: str | Path, infos: dict[str, Any] | None = None) -> None:
        progress = {"env": self.task_env.state_dict(), "seconds": self.seconds_trained, "rng": torch.get_rng_state()}
        state = {"iter": self.current_learning_iteration, "infos": progress | {"signature": self._signature}}
        write_checkpoint(Path(path), self.alg.save() | state)
        self.logger.save_model(str(path), self.current_learning_iteration)

    def resume(self, checkpoint: dict[str, Any]) -> None:
        require_fit(checkpoint, self.task_env, self.agent, "policy", "training")
        infos = checkpoint["infos"]
        self.alg.load(checkpoint)
        self.current_learning_iteration, self.seconds_trained = checkpoint["iter"], infos["seconds"]
        torch.set_rng_state(infos["rng"])
        seed = int(torch.randint(2**62, ())) + ranks.rank()
        (torch.manual_seed if ranks.rank() else torch.cuda.manual_seed_all)(seed)
        self.task_env.load_state_dict(infos["env"])

    def start_from(self, checkpoint: dict[str, Any], old_task: ManagerBasedRLEnvCfg | None = None) -> None:
        """Take another run's weights. Cloning stores states of `old_task`, the task that those were trained on."""
        require_fit(checkpoint, self.task_env, self.agent, "policy")
        self.alg.load_weights(checkpoint)
        anchor = dict(self.alg.parts.items()).get("anchor")
        if isinstance(anchor, Anchor):
            anchor.hold(self.alg.actor)
            if anchor.cfg.kind == "cloning":
                cfg = (old_task or self.task_env.cfg).replace(sim=self.task_env.cfg.sim.replace(compile=False))
                cfg.scene.num_envs = CLONING_ENVS
                with torch.random.fork_rng():
                    old_env = ManagerBasedRLEnv(cfg)
                    old_env.load_state_dict(checkpoint["infos"]["env"])
                    anchor.remember(old_env)

    def train(
        self, run: Run | None, iterations: int, max_seconds: float = math.inf, monitors: Sequence[Monitor] = ()
    ) -> None:
        """Train until the iterations are done, the time is up or a signal arrives, and save a last checkpoint.

        The clock starts after the first iteration, which compiles and counts as start-up. Of several ranks only the
        first has a `run`, and writes files.
        """
        agent, first, earlier = self.agent, self.iterations_done, self.seconds_trained
        writer = {"class_name": "WandbLogWriter", "project_name": agent.wandb_project}
        cfg = to_data(agent) | {"logger": writer if agent.logger == "wandb" else agent.logger}
        ranked = self.is_distributed, self.gpu_world_size, self.gpu_global_rank
        self.logger = _QuietLogger(run and str(run.folder), cfg, self.env.cfg, self.env.num_envs, *ranked, self.device)
        steps, start = agent.num_steps_per_env * self.env.num_envs * ranks.count(), 0.0
        alarms = Alarms(agent.algorithm.desired_kl if agent.distillation is None else None)
        self.alg.progress = max(first / (first + iterations), earlier / (earlier + max_seconds))
        layout = "{percentage:3.0f}%|{bar}| {desc}"

        def after_iteration(_: Runner, it: int, losses: dict[str, float], stats: dict[str, float]) -> None:
            nonlocal start
            if not all(map(math.isfinite, losses.values())):
                raise _Diverged(f"learning diverged in iteration {it}; the checkpoints before it are intact")
            start, done = start or time.perf_counter(), it + 1 - first
            clocks, signals = zip(*ranks.gather((time.perf_counter() - start, self.interrupted)), strict=True)
            elapsed, stopping = clocks[0], any(signals)
            self.seconds_trained = earlier + elapsed
            self.alg.progress = min(
                1.0, max((it + 1) / (first + iterations), self.seconds_trained / (earlier + max_seconds))
            )
            self.task_env.share_progress()
            alarms.review(losses | stats)
            self.logger.finished = done >= iterations or elapsed >= max_seconds or stopping
            if run is not None:
                if self.logger.finished:
                    self.save(run.checkpoint_path(it))
                for monitor in () if stopping else monitors:
                    stats.update(monitor(self, run, self.logger.finished))
            share = min(1.0, max(done / iterations, elapsed / max_seconds))
            pace = f"{(done - 1) * steps / elapsed:,.0f} steps/s, {bar.format_interval(elapsed * (1 / share - 1))} left"
            bar.set_description_str(f"iteration {it}, {pace if done > 1 else 'starting'}{self._rise()}", refresh=False)
            bar.update(share - bar.n)

        self.iteration_callbacks = [after_iteration]
        bar = tqdm(total=1.0, bar_format=layout, desc="starting", mininterval=1, miniters=0, disable=run is None)
        with bar, logging_redirect_tqdm(), self._stopping_on_signals(), contextlib.suppress(_Finished):
            try:
                self.learn(iterations)
            except ShappyError as error:
                if run and self.iterations_done > first and not isinstance(error, _Diverged):
                    self.save(run.checkpoint_path(self.iterations_done - 1))
                raise
        if self.logger.writer is not None:
            self.logger.writer.close()
        self.logger.stop_logging_writer()

    def log_table(self, name: str, headings: list[str], rows: list[list[str]]) -> None:
        """For a monitor to call."""
        step, headings = self.current_learning_iteration, [" ".join(text.split()) for text in headings]
        self.logger.writer.add_text(name, tabulate(rows, headings, "github", disable_numparse=True), step)
        if self.agent.logger == "wandb":
            import wandb

            wandb.log({name: wandb.Table([*headings], rows)}, step=step)

    def _rise(self) -> str:
        rises = [value for key, value in self.env.last_log.items() if key.endswith("passed_cm")]
        return f", passing {max(rises):.1f} cm" if rises else ""

    @contextlib.contextmanager
    def _stopping_on_signals(self) -> Iterator[None]:
        """Let Ctrl-C or SIGTERM finish the iteration and save. A second signal acts as usual."""
        in_main = threading.current_thread() is threading.main_thread()
        previous = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if in_main}

        def restore() -> None:
            for number, handler in previous.items():
                signal.signal(number, handler)

        def stop(*_: object) -> None:
            self.interrupted = True
            restore()

        for number in previous:
            signal.signal(number, stop)
        try:
            yield
        finally:
            restore()
