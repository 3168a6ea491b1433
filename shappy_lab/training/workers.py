"""On a CPU: one process for each core, each with a share of the environments.

At these sizes torch gains nothing from a second thread, so within one process only the physics would use more cores.
The workers are ranks, as under `torchrun`. They talk over the loopback interface, and end when their leader does.
"""

import contextlib
import logging
import os
import pickle
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cloudpickle
import torch

from shappy_lab.errors import ShappyError
from shappy_lab.process import collect_less_garbage
from shappy_lab.sim import ranks
from shappy_lab.training.loop import run_loop
from shappy_lab.training.plan import Plan
from shappy_lab.training.session import torch_threads
from shappy_lab.training.trainer import Trainer

_LEAST_ENVS = 96
"""With fewer for each worker, the fixed costs of a step would outweigh the gain."""
_ENTRY = "import sys; sys.path[:] = sys.argv[3:]; from shappy_lab.training.workers import work; work(*sys.argv[1:3])"


def count_workers(plan: Plan, asked: int | None) -> int:
    num_envs = plan.setup.env.scene.num_envs
    possible = plan.device == "cpu" and ranks.count() == 1
    learner = plan.setup.agent.learner()
    if not learner.shares_gradients:
        if asked not in (None, 1):
            raise ShappyError(f"{type(learner).__name__} learns in one process, on all cores, so it takes no --workers")
        return 1
    if asked is not None:
        if asked > 1 and not possible:
            raise ShappyError("--workers shares a CPU's cores; it does not go with a GPU or with torchrun")
        if num_envs % asked:
            raise ShappyError(f"{num_envs} environments cannot be shared evenly among {asked} workers")
        return asked
    if not (possible and plan.is_long and sys.platform != "win32"):
        return 1
    most = min(torch.get_num_threads(), num_envs // _LEAST_ENVS)
    return max((count for count in range(1, most + 1) if num_envs % count == 0), default=1)


def _pickled(plan: Plan) -> bytes:
    """Task files cannot be imported by name, so their classes and functions travel whole."""
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("task_file.")]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(plan)
    except (pickle.PicklingError, TypeError) as error:
        raise ShappyError(f"the task cannot be sent to worker processes ({error}); pass --workers 1") from None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


@contextlib.contextmanager
def team(plan: Plan, count: int) -> Iterator[Plan]:
    """Start the other workers, and yield the plan of each one's share. This process is the first of them."""
    if count == 1:
        yield plan
        return
    share = replace(plan, setup=plan.setup.copy())
    cfg = share.setup.env
    cfg.sim.compile = plan.should_compile()
    cfg.sim.num_threads = max(1, (cfg.sim.num_threads or torch.get_num_threads()) // count)
    cfg.scene.num_envs //= count
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        (folder / "plan").write_bytes(pickle.dumps((count, _pickled(share))))
        workers = []
        for rank in range(1, count):
            command = [sys.executable, "-c", _ENTRY, name, str(rank), *sys.path]
            workers.append(stack.enter_context(subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL)))
            stack.callback(workers[-1].kill)
        try:
            while not all((folder / f"ready{rank}").exists() for rank in range(1, count)):
                if any(worker.poll() is not None for worker in workers):
                    raise RuntimeError("a worker ended")
                time.sleep(0.02)
            with _joined(folder, 0, count), torch_threads(1):
                yield share
        except RuntimeError:
            for failure in folder.glob("failure*"):
                raise ShappyError(failure.read_text(encoding="utf-8")) from None
            if any(worker.poll() is not None for worker in workers):
                raise ShappyError("a worker process has died; resume the run, perhaps with --workers 1") from None
            raise


@contextlib.contextmanager
def _joined(folder: Path, rank: int, count: int) -> Iterator[None]:
    before = os.environ.get("GLOO_SOCKET_IFNAME")
    os.environ["GLOO_SOCKET_IFNAME"] = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    try:
        with ranks.group("gloo", init_method=(folder / "store").as_uri(), rank=rank, world_size=count):
            yield
    finally:
        del os.environ["GLOO_SOCKET_IFNAME"]
        if before is not None:
            os.environ["GLOO_SOCKET_IFNAME"] = before


def work(name: str, rank: str) -> None:
    """A worker's whole life. The leader reports errors and decides when to stop."""
    folder = Path(name)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    logging.disable(logging.WARNING)
    collect_less_garbage()
    count, payload = pickle.loads((folder / "plan").read_bytes())
    try:
        plan = pickle.loads(payload)
        (folder / f"ready{rank}").touch()
        with _joined(folder, int(rank), count):
            try:
                run_loop(Trainer.of(plan), plan.budget)
            except ShappyError as error:
                (folder / f"failure{rank}").write_text(str(error), encoding="utf-8")
    except RuntimeError as error:
        if "gloo" not in str(error):  # else the leader has gone, and has said why
            raise
