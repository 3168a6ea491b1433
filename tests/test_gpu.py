"""What only a GPU shows. `SHAPPY_TEST_DEVICE=cpu` rehearses these tests with traces in place of CUDA graphs."""

import gc
import os

import pytest
import torch

from helpers import BLIND, cli
from shappy_lab.envs import ManagerBasedRLEnv, list_tasks
from shappy_lab.rl import RslRlPpoAlgorithmCfg
from shappy_lab.rl.agents import COMMON_AGENTS
from shappy_lab.runs import Run, Setup
from shappy_lab.sim.graphs import record_trace
from shappy_lab.training import TrainOptions, check
from shappy_lab.training.benchmark import stand_in_teachers
from shappy_lab.training.plan import plan_new_run
from shappy_lab.training.trainer import Trainer

DEVICE = os.environ.get("SHAPPY_TEST_DEVICE", "cuda")
RECORDER = record_trace if DEVICE == "cpu" else None
pytestmark = [pytest.mark.gpu, pytest.mark.skipif(DEVICE != "cpu" and not torch.cuda.is_available(), reason="no GPU")]


def small(task=BLIND, agent="ppo"):
    """Uncompiled, since `shappy check` and the report's training run cover compiling."""
    setup = Setup.of_task(task, agent)
    setup.override(
        [f"env.sim.device={DEVICE}", "env.sim.backend=warp", "env.sim.compile=false", "env.scene.num_envs=24"]
    )
    setup.env.scene.terrain.num_rows = min(3, setup.env.scene.terrain.num_rows)
    if isinstance(setup.agent.algorithm, RslRlPpoAlgorithmCfg):
        setup.agent.algorithm.anchor = None
    if agent == "sac":
        setup.agent.algorithm.num_warmup_transitions = 100
    setup.agent.num_steps_per_env = 5
    return setup


@pytest.mark.parametrize(
    ("task", "agent"), [*((task.id, "ppo") for task in list_tasks()), *((BLIND, agent) for agent in COMMON_AGENTS)]
)
def test_every_task_and_agent_trains_on_recordings_that_equal_eager_running(task, agent):
    setup = small(task, agent)
    trainer = Trainer.of(plan_new_run(setup, TrainOptions(teachers=stand_in_teachers(setup))), recorder=RECORDER)
    findings = [*check.check_recordings(trainer), check.check_physics(trainer.env)]
    assert [finding for finding in findings if not finding.passed] == []


def test_a_run_films_resumes_here_and_on_a_cpu_and_exports(tmp_path):
    options = ["--max_iterations", 3, "--num_envs", 24, "env.sim.compile=false", "agent.evaluation=None"]
    assert cli("train", "--task", BLIND, "--device", DEVICE, "--log_dir", tmp_path / "run", "--video", *options) == 0
    for device in (DEVICE, "cpu"):
        assert cli("train", "--resume", tmp_path / "run", "--device", device, *options) == 0
    assert Run(tmp_path / "run").iterations()[0] == 8
    assert cli("export", "--checkpoint", tmp_path / "run", "--out", tmp_path, "--format", "pupper") == 0


def test_environments_come_and_go_in_one_process_while_another_is_recorded():
    first, second, third = (ManagerBasedRLEnv(small().env, RECORDER) for _ in range(3))
    actions = torch.zeros(24, 12, device=first.device)
    for step in range(8):
        first.step(actions)
        if step == 1:
            del second  # it is garbage while the first one captures
        if step == 4:
            third.close()
            gc.collect()
            first.forget_recordings()
    assert all(replay.is_recorded for replay in (*first.stages, *first.sim.replays))
