"""Does training on this machine compute what the plain code computes? Each comparison starts from equal states."""

import contextlib
import copy
import time
from collections.abc import Callable, Iterator
from typing import Any

import mujoco
import numpy as np
import torch
from torch import Tensor

from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.inspection.checks import Finding
from shappy_lab.runs import Setup
from shappy_lab.scene.model import build_spec, compile_spec
from shappy_lab.sim.graphs import Replay, record_cuda_graph, record_trace
from shappy_lab.sim.state import Snapshot, find_tensors
from shappy_lab.training.benchmark import stand_in_teachers
from shappy_lab.training.options import TrainOptions
from shappy_lab.training.plan import Plan, plan_new_run
from shappy_lab.training.trainer import Trainer, environment_for

_FEW_ENVS = 24
_PLAIN_RUNS = 4
_MOST_OFF = 0.1
"""The share of the environments in which a value may lie outside the plain runs' spread, by a lucky draw."""
_COMPARED_WORLDS = 16
_PHYSICS_TOLERANCE = 2e-3
_NO_GRAPHS = "train with env.sim.graphs=false, and report this with the versions above"


def _wander(env: ManagerBasedRLEnv, steps: int) -> None:
    for _ in range(steps):
        env.step(0.3 * torch.randn(env.num_envs, env.num_actions, device=env.device))


def _of_replays(name: str, replays: list[Replay], how: str, advice: str) -> Finding:
    faults = [
        f"{replay.name}: {replay.problem or 'it is not recorded'}" for replay in replays if not replay.is_recorded
    ]
    return Finding(name, not faults, "; ".join(faults) or f"equal, {how}", advice)


def check_recordings(trainer: Trainer) -> Iterator[Finding]:
    """A `Replay` compares itself with the eager code, so this runs each often enough and asks how that went."""
    env = trainer.env
    how = "as CUDA graphs" if env.device.type == "cuda" else "as traces, which stand in for CUDA graphs on a CPU"
    step = getattr(trainer.algorithm, "replayed_step", None)
    for _ in range(4):
        trainer.iterate()
    uncapturable = "; ".join(f"{label}: {problem}" for label, problem in env.capture_check.problems.items())
    advice = f"rewrite {uncapturable}" if uncapturable else f"training goes on without that recording; or {_NO_GRAPHS}"
    yield _of_replays("recorded against eager steps", [*env.stages, *env.sim.replays], how, advice)
    if step is not None:
        advice = "training goes on without that recording, more slowly"
        yield _of_replays("a recorded update against an eager one", [step], how, advice)
    with torch.no_grad():
        env.episode_length_buf.fill_(env.max_episode_length)  # so that the resets draw too
        stale = [stage.name for stage in env.stages if stage.repeats_random_numbers()]
    detail = f"{', '.join(stale)} gave the same draws twice" if stale else "two replays from one state differ"
    yield Finding("replays draw fresh random numbers", not stale, detail, _NO_GRAPHS)


def _outputs(env: ManagerBasedRLEnv) -> dict[str, Tensor]:
    """What the last step gave, term by term, each (num_envs, values)."""
    rewards = env.reward_manager
    found = {term.label: rewards.step_rewards[:, [n]] / env.step_dt for n, term in enumerate(rewards.terms.values())}
    for name, term in env.termination_manager.terms.items():
        found[term.label] = env.termination_manager.get_term(name)[:, None]
    for group in env.observation_manager.groups.values():
        for name, columns in group.columns().items():
            found[group.channels[name].term.label] = group.value[:, columns.flatten()]
    return {label: values.float().clone() for label, values in found.items()}


def check_compiled_terms(env: ManagerBasedRLEnv, plain: ManagerBasedRLEnv) -> Finding:
    """Compiled code draws other random numbers. So each value must lie within the spread of a few plain runs."""
    name = "compiled against plain terms"
    advice = "train with env.sim.compile=false"
    _wander(plain, 25)
    theirs = find_tensors(plain)
    ours = find_tensors(env)
    start = Snapshot(theirs, plain.device)
    actions = 0.3 * torch.randn(env.num_envs, env.num_actions, device=env.device)
    with torch.inference_mode():
        for path in theirs.keys() & ours.keys():
            ours[path].copy_(theirs[path])
    env.sim.model_changed.fill_(True)
    env.step(actions)
    compiled = _outputs(env)
    runs = []
    for _ in range(_PLAIN_RUNS):
        start.restore(random=False)
        plain.sim.model_changed.fill_(True)
        plain.step(actions)
        runs.append(_outputs(plain))
    if failed := [f"{item.name}: {item.problem}" for item in env.compiled_functions.values() if item.problem]:
        return Finding(name, False, "; ".join(failed), f"training goes on without compiling it; or {advice}")
    wrong = []
    for label, values in compiled.items():
        low, high = torch.stack([run[label] for run in runs]).aminmax(dim=0)
        slack = 3 * (high - low) + 2e-3 * (high.abs() + high.abs().mean()) + 1e-5
        off = (values < low - slack) | (values > high + slack) | values.isnan()
        if off.float().mean(dim=0).max() > _MOST_OFF + 1 / env.num_envs**0.5:
            wrong.append(label)
    return Finding(
        name, not wrong, f"these differ: {', '.join(wrong)}" if wrong else f"{len(compiled)} terms agree", advice
    )


def _plain_world(env: ManagerBasedRLEnv, world: int) -> tuple[mujoco.MjModel, mujoco.MjData]:
    """One world by itself, with its own random parameters, and with its tile as ordinary static geoms."""
    scene = env.cfg.scene
    sim = env.sim
    tile = env.scene.terrain.tiles[int(env.scene.terrain.tile_ids[world])]
    boxes = tile.boxes if env.scene.terrain.solid[world] else [box for box in tile.boxes if box.ground]
    model = compile_spec(build_spec(scene.robot, scene.terrain, env.cfg.sim, boxes, tile.floor))
    for name, values in sim.per_world_fields.items():
        own = values[world].cpu().numpy()
        if name in ("geom_friction", "geom_solref", "geom_solimp"):
            getattr(model, name)[: 1 + len(boxes)] = own[0]
        elif not name.startswith("geom_"):
            getattr(model, name)[:] = own
    data = mujoco.MjData(model)
    mujoco.mj_setConst(model, data)
    data.qpos, data.qvel, data.xfrc_applied, data.qacc_warmstart = (
        tensor[world].cpu().numpy() for tensor in (sim.qpos, sim.qvel, sim.xfrc_applied, sim.warm_start)
    )
    return model, data


def check_physics(env: ManagerBasedRLEnv) -> Finding:
    """Robots are put down on their obstacles, and one control step is repeated in plain MuJoCo."""
    terrain = env.scene.terrain
    sim = env.sim
    terrain.terrain_levels.fill_(terrain.num_rows // 3)
    env.reset()
    sim.qpos[:, 0] += 0.7 * torch.rand_like(terrain.finish) * terrain.finish.nan_to_num(posinf=0.0)
    feet = env.scene.robot.data.foot_pos_w * torch.tensor([1, 1, 0], device=env.device)
    under_feet = terrain.height_at(sim.qpos[:, None, :3].float() + feet)
    sim.qpos[:, 2] += under_feet.amax(dim=1) - terrain.env_origins[:, 2]
    _wander(env, 12)
    terrain.fill_slots()
    worlds = np.unique(np.linspace(0, env.num_envs - 1, _COMPARED_WORLDS).astype(int)).tolist()
    expected = []
    for world in worlds:
        model, data = _plain_world(env, world)
        for controls in sim.ctrl[world].cpu().numpy():
            data.ctrl = controls
            mujoco.mj_step(model, data)
        expected.append(copy.copy(data.qpos))
    sim.step()
    errors = np.abs(sim.qpos[worlds].cpu().numpy() - expected).max(axis=1)
    error = float(np.quantile(np.nan_to_num(errors, nan=np.inf), 0.75, method="higher"))
    return Finding(
        f"the {env.backend} back end against plain MuJoCo",
        error < _PHYSICS_TOLERANCE,
        f"after a step, three quarters of {len(worlds)} worlds are within {error:.0e} m or rad",
        "raise env.sim.iterations, env.sim.nconmax or env.sim.njmax; or train with --device cpu",
    )


def _variant(plan: Plan, **sim: Any) -> Plan:
    twin = copy.copy(plan)
    twin.setup = plan.setup.copy()
    twin.setup.env.sim = plan.setup.env.sim.replace(**sim)
    return twin


def _steps_per_second(trainer: Trainer, iterations: int = 6) -> float:
    began = time.perf_counter()
    for _ in range(iterations):
        trainer.iterate()
    return iterations * trainer.steps_per_iteration / (time.perf_counter() - began)


def check(setup: Setup, report: Callable[[Finding], None] = lambda finding: None) -> tuple[list[Finding], int]:
    """Run every comparison on the setup's device, and pass each finding to `report` as it is made.

    Returns:
        The findings, and the training steps a second in one process.
    """
    setup = setup.copy()
    if setup.agent.part("anchor") is not None:
        setup.agent.algorithm.anchor = None
    plan = plan_new_run(setup, TrainOptions(teachers=stand_in_teachers(setup)))
    findings: list[Finding] = []

    def note(finding: Finding) -> None:
        findings.append(finding)
        report(finding)

    trainer = Trainer.of(plan)
    with contextlib.closing(trainer.env) as env:
        for _ in range(2):
            trainer.iterate()
        speed = _steps_per_second(trainer)
        if env.compiled:
            with contextlib.closing(environment_for(_variant(plan, compile=False, graphs=False))) as plain:
                note(check_compiled_terms(env, plain))
        note(check_physics(env))
        if plan.device == "cpu":  # which records nothing in training, and cannot trace compiled code
            recorded = Trainer.of(_variant(plan, compile=False, graphs=True), _FEW_ENVS, record_trace)
        elif not env.cfg.sim.graphs:
            recorded = Trainer.of(_variant(plan, graphs=True), recorder=record_cuda_graph)
        else:
            recorded = trainer
        with contextlib.closing(recorded.env):
            for finding in check_recordings(recorded):
                note(finding)
    return findings, round(speed)
