"""rsl_rl's runner, with safe checkpoints, a time budget and a progress bar."""

import contextlib
import io
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from rsl_rl.runners import OnPolicyRunner
from rsl_rl.utils.logger import Logger
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from shappy_lab.config import to_data
from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.errors import ShappyError
from shappy_lab.rl.cfg import RslRlOnPolicyRunnerCfg
from shappy_lab.rl.compatibility import require_fit, signature
from shappy_lab.rl.ppo import PPO
from shappy_lab.rl.runs import Run, write_checkpoint
from shappy_lab.rl.wrapper import RslRlVecEnvWrapper

Monitor = Callable[["Runner", Run, bool], dict[str, float]]
"""Called after each iteration, with whether it is the last. What it returns is logged."""


class _Finished(Exception):
    """Leaves rsl_rl's loop, which has no other exit than its iteration count."""


class _Diverged(ShappyError):
    """The one error after which the weights are not worth saving."""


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
    alg: PPO
    current_learning_iteration: int | None

    def __init__(self, env: ManagerBasedRLEnv, agent: RslRlOnPolicyRunnerCfg) -> None:
        self.task_env, self.agent = env, agent
        cfg = agent.to_rsl_rl() | {"algorithm": {"class_name": PPO, "agent": agent}, "check_for_nan": False}
        super().__init__(RslRlVecEnvWrapper(env, agent.num_steps_per_env), cfg, device=str(env.device))
        self.seconds_trained = 0.0
        """Training time of this run so far, over all its sittings, without start-up."""
        self.interrupted = False
        self._signature = signature(env, agent)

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
        torch.cuda.manual_seed_all(int(torch.randint(2**62, ())))
        self.task_env.load_state_dict(infos["env"])

    def start_from(self, checkpoint: dict[str, Any]) -> None:
        require_fit(checkpoint, self.task_env, self.agent, "policy")
        self.alg.load_weights(checkpoint)

    def train(self, run: Run, iterations: int, max_seconds: float = math.inf, monitor: Monitor | None = None) -> None:
        """Train until the iterations are done, the time is up or a signal arrives, and save a last checkpoint.

        The clock starts after the first iteration, which compiles and counts as start-up.
        """
        agent, first, earlier = self.agent, self.iterations_done, self.seconds_trained
        writer = {"class_name": "WandbLogWriter", "project_name": agent.wandb_project}
        cfg = to_data(agent) | {"logger": writer if agent.logger == "wandb" else agent.logger}
        self.logger = _QuietLogger(str(run.folder), cfg, self.env.cfg, self.env.num_envs, False, 1, 0, self.device)
        steps, start = agent.num_steps_per_env * self.env.num_envs, 0.0
        layout = "{percentage:3.0f}%|{bar}| {desc}"

        def after_iteration(_: Runner, it: int, losses: dict[str, float], stats: dict[str, float]) -> None:
            nonlocal start
            if not all(map(math.isfinite, losses.values())):
                raise _Diverged(f"learning diverged in iteration {it}; the checkpoints before it are intact")
            start, done = start or time.perf_counter(), it + 1 - first
            elapsed = time.perf_counter() - start
            self.seconds_trained = earlier + elapsed
            self.logger.finished = done >= iterations or elapsed >= max_seconds or self.interrupted
            if self.logger.finished:
                self.save(run.checkpoint_path(it))
            if monitor is not None and not self.interrupted:
                stats.update(monitor(self, run, self.logger.finished))
            share = min(1.0, max(done / iterations, elapsed / max_seconds))
            pace = f"{(done - 1) * steps / elapsed:,.0f} steps/s, {bar.format_interval(elapsed * (1 / share - 1))} left"
            bar.set_description_str(f"iteration {it}, {pace if done > 1 else 'starting'}{self._rise()}", refresh=False)
            bar.update(share - bar.n)

        self.iteration_callbacks = [after_iteration]
        bar = tqdm(total=1.0, bar_format=layout, desc="starting", mininterval=1, miniters=0)
        with bar, logging_redirect_tqdm(), self._stopping_on_signals(), contextlib.suppress(_Finished):
            try:
                self.learn(iterations)
            except ShappyError as error:
                if self.iterations_done > first and not isinstance(error, _Diverged):
                    self.save(run.checkpoint_path(self.iterations_done - 1))
                raise
        self.logger.writer.close()
        self.logger.stop_logging_writer()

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
