"""Timing a task's start-up, steps and training, and where an iteration's time goes."""

import contextlib
import itertools
import resource
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch

from shappy_lab.config.classes import children
from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.rl import RslRlOnPolicyRunnerCfg
from shappy_lab.runs import Setup, TrainedPolicy
from shappy_lab.sensors import RayCaster
from shappy_lab.sim import ranks
from shappy_lab.training import TrainOptions, train
from shappy_lab.training.plan import plan_new_run
from shappy_lab.training.teachers import Teacher
from shappy_lab.training.trainer import Trainer, environment_for
from shappy_lab.training.workers import count_workers

_UNTIMED = 5
"""Calls that compile, record and verify."""
_SPLIT_ITERATIONS = 3
_ACTION_STD = 0.3


class _Stopwatch:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self.totals = defaultdict[str, float](float)

    def now(self) -> float:
        if self._device.type == "cuda":
            torch.cuda.synchronize(self._device)
        return time.perf_counter()

    def seconds(self, action: Callable[[], object], count: int) -> float:
        """For one call, after a few that are not timed."""
        for _ in range(_UNTIMED):
            action()
        start = self.now()
        for _ in range(count):
            action()
        return (self.now() - start) / count

    def watch(self, owner: object, method: str, part: str) -> None:
        """From now on, count the time in a method under `part`."""
        inner = getattr(owner, method)

        def timed(*arguments: Any) -> Any:
            start = self.now()
            result = inner(*arguments)
            self.totals[part] += self.now() - start
            return result

        setattr(owner, method, timed)


class _Sensing:
    """The contacts and scans of one step. In the real step they are fused with the terms, so they are timed apart."""

    def __init__(self, env: ManagerBasedRLEnv) -> None:
        self._sensors = list(env.scene.sensors.values())
        self._scans = [(item, item.data.clearance) for item in self._sensors if isinstance(item, RayCaster)]
        self.run = env.replayed(env.fused(self._read, "the sensors"), "the sensors", state_of=self)

    def _read(self) -> None:
        for sensor in self._sensors:
            sensor.record_step()
        for scanner, result in self._scans:
            result.copy_(scanner.data.clearance)


def stand_in_teachers(setup: Setup) -> list[Teacher]:
    """For a student, an untrained actor of the critic's size that sees all that the critic sees."""
    if not setup.agent.learner().needs_teachers:
        return []
    seen = setup.agent.obs_groups["critic"]
    teacher = setup.copy()
    teacher.env.scene = teacher.env.scene.without_cameras()
    teacher.env.observations = {name: children(teacher.env.observations)[name] for name in seen}
    teacher.agent = RslRlOnPolicyRunnerCfg(actor=setup.agent.critic, obs_groups={"actor": seen, "critic": seen})
    teacher.settle()
    return [Teacher(TrainedPolicy(teacher))]


def _peak_memory(device: torch.device) -> float:
    """In MiB: all that is in use on a GPU, where torch's cache holds its peak, or this process's peak resident size."""
    if device.type == "cuda":
        free, total = torch.cuda.mem_get_info(device)
        return (total - free) / 2**20
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


class _Timekeeper:
    """A monitor that notes when each iteration ends, and then times the parts of a few more."""

    def __init__(self, timed: int) -> None:
        self._timed = timed
        self.ends: list[float] = []
        self.row: dict[str, Any] = {}

    def __call__(self, trainer: Trainer, is_last: bool) -> None:
        env = trainer.env
        if not self.ends:
            self._watch = _Stopwatch(env.device)
            self.row = {"device": str(env.device), "backend": env.backend, "compiled": env.compiled}
            self.row["workers"] = ranks.count()
        self.ends.append(self._watch.now())
        if len(self.ends) == _UNTIMED + self._timed:
            parts = [(env, "step", "env"), (env.scene, "tick", "rendering")]
            parts += [(env.sim, name, "physics") for name in ("step", "refresh")]
            parts += [(trainer.algorithm, name, "learning") for name in ("act", "record", "finish_rollout", "update")]
            for part in parts:
                self._watch.watch(*part)
        if is_last and self._timed:
            self.row["peak_memory_mib"] = round(_peak_memory(env.device), 0)
            self.row["time_split"] = self._split(env, _SPLIT_ITERATIONS * trainer.agent.num_steps_per_env)

    def _split(self, env: ManagerBasedRLEnv, steps: int) -> dict[str, float]:
        """Each part waits for the device, so on a GPU these iterations are slower than the timed ones."""
        totals = self._watch.totals
        terms = totals["env"] - totals["physics"] - totals["rendering"]
        sensors = min(terms, steps * self._watch.seconds(_Sensing(env).run, steps))
        seconds = {"physics": totals["physics"], "terms": terms - sensors, "sensors": sensors}
        seconds |= {part: totals[part] for part in ("rendering", "learning")}
        return {part: round(value / sum(seconds.values()), 3) for part, value in seconds.items()}

    def iteration_seconds(self) -> float:
        """The median, which leaves out what else the machine did in a few of them."""
        ends = self.ends[_UNTIMED - 1 : _UNTIMED + self._timed]
        return statistics.median(end - start for start, end in itertools.pairwise(ends))


def _step_rates(env: ManagerBasedRLEnv, count: int) -> dict[str, float]:
    """Of one environment in this process, under random actions."""
    watch = _Stopwatch(env.device)
    actions = itertools.cycle(_ACTION_STD * torch.randn(16, env.num_envs, env.num_actions, device=env.device))
    step = watch.seconds(lambda: env.step(next(actions)), count)
    watch.watch(env.sim, "step", "substeps")
    watch.seconds(lambda: env.step(next(actions)), count - _UNTIMED)
    return {
        "physics_substeps_per_s": round(count * env.num_envs * env.cfg.decimation / watch.totals["substeps"], 0),
        "env_steps_per_s": round(env.num_envs / step, 0),
    }


def measure(setup: Setup, iterations: int, workers: int | None = None, began: float | None = None) -> dict[str, Any]:
    """Train as `train` does with the task's whole budget, but briefly, and return one row of results.

    Args:
        setup: What to time.
        iterations: How many are timed. With 0, only the start-up is.
        workers: As for `train`.
        began: The `time.time()` from which the start-up counts, if that is not now.
    """
    began = began or time.time()
    setup = setup.copy()
    setup.agent.evaluation = None
    if setup.agent.part("anchor") is not None:
        setup.agent.algorithm.anchor = None
    teachers = stand_in_teachers(setup)
    whole = plan_new_run(setup, TrainOptions(teachers=teachers))
    setup.env.sim.compile = whole.should_compile()
    keeper = _Timekeeper(iterations)
    with tempfile.TemporaryDirectory() as folder:
        options = TrainOptions(
            log_dir=folder,
            teachers=teachers,
            max_iterations=_UNTIMED + iterations + _SPLIT_ITERATIONS if iterations else 1,
            workers=count_workers(whole, workers),
            monitors=[keeper],
            quiet=True,
        )
        train(setup, options)
    num_envs = whole.setup.env.scene.num_envs
    row = {"task": setup.task, "agent": setup.agent_name, "num_envs": num_envs, **keeper.row}
    row["warm_start_s"] = round(time.time() - began - (time.perf_counter() - keeper.ends[0]), 1)
    if not iterations:
        return row
    with contextlib.closing(environment_for(whole)) as env:
        row |= _step_rates(env, 48)
    on_gpu = whole.device != "cpu"
    return row | {
        "hardware": torch.cuda.get_device_name(whole.device) if on_gpu else f"{torch.get_num_threads()} CPU threads",
        "train_steps_per_s": round(num_envs * setup.agent.num_steps_per_env / keeper.iteration_seconds(), 0),
        "iteration_s": round(keeper.iteration_seconds(), 4),
    }
