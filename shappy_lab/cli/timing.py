"""The measurements of `benchmark`, made in the process that builds and trains one task."""

import argparse
import contextlib
import io
import itertools
import resource
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from shappy_lab.cli.training import build_runner, configure, should_compile
from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.envs.preflight import preflight
from shappy_lab.rl.runner import Runner
from shappy_lab.rl.runs import Run, Setup
from shappy_lab.rl.teachers import Teacher, assign_kinds
from shappy_lab.rl.trained import TrainedPolicy
from shappy_lab.sensors import RayCaster

_UNTIMED = 3
"""Iterations that compile and record."""
_ACTION_STD = 0.3


class _Stopwatch:
    def __init__(self, device: torch.device) -> None:
        self._device, self.totals = device, defaultdict[str, float](float)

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
            start, result = self.now(), inner(*arguments)
            self.totals[part] += self.now() - start
            return result

        setattr(owner, method, timed)


class _Sensing:
    """The contacts and scans of one step. In the real step they are fused with the terms, so they are timed apart."""

    def __init__(self, env: ManagerBasedRLEnv) -> None:
        self._sensors = list(env.scene.sensors.values())
        self._scans = [(item, item.data.clearance) for item in self._sensors if isinstance(item, RayCaster)]
        self.run = env.replayed(env.fused(self._read))

    def _read(self) -> None:
        for sensor in self._sensors:
            sensor.record_step()
        for scanner, result in self._scans:
            result.copy_(scanner.data.clearance)


def _stand_in_teachers(setup: Setup) -> list[Teacher]:
    """For a student, an untrained actor of the critic's size that sees all that the critic sees."""
    if setup.agent.distillation is None:
        return []
    seen = setup.agent.obs_groups["critic"]
    agent = setup.agent.replace(actor=setup.agent.critic, obs_groups={"actor": seen, "critic": seen})
    teachers = [Teacher(TrainedPolicy.untrained(Setup(setup.task, setup.agent_name, setup.env, agent)))]
    setup.agent.distillation.teacher_of_kind = assign_kinds(teachers, list(setup.env.scene.terrain.kinds()))
    return teachers


def _iteration_ends(runner: Runner, setup: Setup, count: int, now: Callable[[], float]) -> list[float]:
    """Train as `train` does, with its logging, and return when each iteration ended."""
    ends: list[float] = []

    def note(*_: object) -> dict[str, float]:
        ends.append(now())
        return {}

    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        runner.train(Run.create(Path(folder), setup), count, monitors=[note])
    return ends


def _peak_memory(device: torch.device) -> float:
    """In MiB: all that is in use on a GPU, where torch's cache holds its peak, or this process's peak resident size."""
    if device.type == "cuda":
        free, total = torch.cuda.mem_get_info(device)
        return (total - free) / 2**20
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def _time_split(runner: Runner, setup: Setup, watch: _Stopwatch) -> dict[str, float]:
    """Shares of an iteration. Each part waits for the device, so on a GPU this run is slower than the timed one."""
    env, count = runner.task_env, 3
    parts = [(env, "step", "env"), (env.scene, "tick", "rendering"), (runner.alg, "act", "learning")]
    parts += [(env.sim, name, "physics") for name in ("step", "refresh")]
    parts += [(runner.alg, name, "learning") for name in ("process_env_step", "compute_returns", "update")]
    for part in parts:
        watch.watch(*part)
    _iteration_ends(runner, setup, count, watch.now)
    totals, steps = watch.totals, count * setup.agent.num_steps_per_env
    terms = totals["env"] - totals["physics"] - totals["rendering"]
    sensors = min(terms, steps * watch.seconds(_Sensing(env).run, steps))
    seconds = {"physics": totals["physics"], "terms": terms - sensors, "sensors": sensors}
    seconds |= {part: totals[part] for part in ("rendering", "learning")}
    return {part: round(value / sum(seconds.values()), 3) for part, value in seconds.items()}


def measure(args: argparse.Namespace, began: float, timed: bool) -> dict[str, Any]:
    """One row of results. Unless `timed`, it stops after the start-up: the time from `began` to the first update."""
    setup = Setup.of_task(args.task, args.agent)
    configure(setup, args)
    runner = build_runner(setup, _stand_in_teachers(setup), should_compile(setup))
    env, steps, watch = runner.task_env, setup.agent.num_steps_per_env, _Stopwatch(runner.task_env.device)
    preflight(env)
    ends = _iteration_ends(runner, setup, _UNTIMED + args.iterations + 1 if timed else 1, watch.now)
    row: dict[str, Any] = {"task": args.task, "agent": args.agent, "num_envs": env.num_envs, "device": str(env.device)}
    row["warm_start_s"] = round(time.time() - began - (time.perf_counter() - ends[0]), 1)
    if not timed:
        return row
    # The last iteration writes a checkpoint. The median leaves out what else the machine did in a few of the others.
    iteration = statistics.median(end - start for start, end in itertools.pairwise(ends[_UNTIMED - 1 : -1]))
    actions = itertools.cycle(_ACTION_STD * torch.randn(16, env.num_envs, env.num_actions, device=env.device))
    step = watch.seconds(lambda: env.step(next(actions)), 2 * steps)
    watch.watch(env.sim, "step", "substeps")
    watch.seconds(lambda: env.step(next(actions)), 2 * steps - _UNTIMED)
    hardware = f"{torch.get_num_threads()} CPU threads"
    return row | {
        "hardware": torch.cuda.get_device_name(env.device) if env.device.type == "cuda" else hardware,
        "backend": env.backend,
        "compiled": env.compiled,
        "physics_substeps_per_s": round(2 * steps * env.num_envs * env.cfg.decimation / watch.totals["substeps"], 0),
        "env_steps_per_s": round(env.num_envs / step, 0),
        "train_steps_per_s": round(env.num_envs * steps / iteration, 0),
        "iteration_s": round(iteration, 4),
        "peak_memory_mib": round(_peak_memory(env.device), 0),
        "time_split": _time_split(runner, setup, watch),
    }
