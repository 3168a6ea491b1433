"""Choosing how a policy is judged, and running a course's rows."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from shappy_lab.config import apply_override, validate
from shappy_lab.deploy.controllers import CONTROLLERS, Controller, ExportRefused, get_controller
from shappy_lab.deploy.export import controller_files
from shappy_lab.envs import ManagerBasedRLEnvCfg
from shappy_lab.errors import ShappyError
from shappy_lab.evaluation.backend import EvaluationBackend
from shappy_lab.evaluation.course import Case, Course, get_course
from shappy_lab.evaluation.env_backend import EnvBackend
from shappy_lab.evaluation.plain_backend import PlainBackend
from shappy_lab.evaluation.protocol import Protocol
from shappy_lab.evaluation.rows import summarise
from shappy_lab.evaluation.trials import run_trials
from shappy_lab.rl.networks.models import image_group
from shappy_lab.runs.policy import TrainedPolicy
from shappy_lab.scene import InteractiveSceneCfg


def _controller_of(path: Path) -> Controller:
    """The one whose files are in this folder. For a file, the one that reads a single file of its kind."""
    for controller in CONTROLLERS.values():
        names = controller.filenames
        if all((path / name).is_file() for name in names) if path.is_dir() else len(names) == 1:
            return controller
    raise ShappyError(f"{path} holds the files of no controller")


def _env_of_file(controller: Controller, overrides: Sequence[str]) -> ManagerBasedRLEnvCfg:
    """The robot and the physics that a policy without a run is judged in."""
    env = ManagerBasedRLEnvCfg(scene=InteractiveSceneCfg(robot=controller.robot))
    for text in overrides:
        apply_override({"env": env}, text)
    validate(env, "env")
    return env


def backend_for_file(
    path: Path, controller_name: str | None, protocol: Protocol, overrides: Sequence[str] = ()
) -> EvaluationBackend:
    controller = get_controller(controller_name) if controller_name else _controller_of(path)
    env = _env_of_file(controller, overrides)
    try:
        return PlainBackend(controller.load(controller.read(path)), env.scene.robot, env.sim, protocol)
    except ShappyError as error:
        raise ShappyError(f"{path}: {error}") from None


def backend_for_policy(policy: TrainedPolicy, protocol: Protocol, blank_camera: bool = False) -> EvaluationBackend:
    """The exported file in plain MuJoCo if the robot can run the policy, and else the training simulator."""
    if blank_camera and not image_group(policy.actor):
        raise ShappyError(f"{policy.path} reads no camera, so there is none to blank")
    robot = policy.env.cfg.scene.robot
    try:
        files = controller_files(policy)
    except ExportRefused as reason:
        backend = EnvBackend(policy, protocol, blank_camera)
        backend.simulator = f"{backend.simulator}{' with the camera blanked' * blank_camera}, because {reason}"
        return backend
    return PlainBackend(get_controller(str(robot.controller)).load(files), robot, policy.env.cfg.sim, protocol)


def course_for(policy: TrainedPolicy, name: str) -> Course:
    """The named course, fitted to a policy's robot and field."""
    return get_course(name)(policy.env.scene.robot.layout, policy.env.cfg.scene.terrain)


def evaluate(
    backend: EvaluationBackend, course: Course, cases: Iterable[Case], trials: int, seed: int
) -> Iterator[dict[str, Any]]:
    """Yield one row of results for each case."""
    for case in cases:
        row = summarise(run_trials(backend, course, case, trials, seed), case, backend)
        yield {
            "course": course.name,
            "protocol": backend.protocol.name,
            "seed": seed,
            "simulator": backend.simulator,
        } | row
