"""From a setup and options to all that a sitting needs. What can be refused without a simulator is refused here."""

import os
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from shappy_lab.config import differences, to_data
from shappy_lab.envs import ManagerBasedRLEnvCfg, get_task
from shappy_lab.errors import ShappyError
from shappy_lab.inspection.checks import damping_note, require_sound
from shappy_lab.rl import AnchorCfg, DistillationCfg, RslRlPpoAlgorithmCfg
from shappy_lab.runs import Checkpoint, Run, Setup, find_checkpoint
from shappy_lab.runs.checkpoint import read_checkpoint
from shappy_lab.runs.folder import INITIAL
from shappy_lab.runs.params import read_params
from shappy_lab.sim import ranks
from shappy_lab.training.budget import UNLIMITED, Budget
from shappy_lab.training.options import TrainOptions
from shappy_lab.training.teachers import Teacher, kept_teachers

# On a CPU, compiling takes a minute or two with cold caches. Shorter runs than these would not win that back.
_LONG_STEPS = 2_000_000
_LONG_SECONDS = 150
_FINE_TUNING_RATE = 1e-4
_FRESH_WEIGHTS_ONLY = ("agent.actor.output_gain", "agent.critic.output_gain")
_NOISE = "agent.init_noise_std"
_NOISE_CAP = "agent.algorithm.annealing.final_noise_std"
_FRESH_LEVELS_ONLY = "env.scene.terrain.max_init_terrain_level"


@dataclass
class Start:
    """A checkpoint that training starts from."""

    contents: dict[str, Any]
    resumes: bool
    """Whether everything is restored, and not only the weights."""
    same_task: bool
    env_cfg: ManagerBasedRLEnvCfg
    """Of the task that it was trained on."""
    changed: set[str]
    """The places in the config that differ from its own, or that were overridden."""


@dataclass
class Plan:
    """It can be pickled, for worker processes."""

    setup: Setup
    device: str
    budget: Budget = field(default_factory=Budget)
    start: Start | None = None
    teachers: list[Teacher] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What was decided on the user's behalf."""

    @property
    def resumes(self) -> bool:
        return self.start is not None and self.start.resumes

    @property
    def is_long(self) -> bool:
        """Whether a slower start would pay for faster iterations."""
        steps = self.budget.iterations * self.setup.agent.num_steps_per_env * self.setup.env.scene.num_envs
        return steps >= _LONG_STEPS and self.budget.seconds >= _LONG_SECONDS

    def should_compile(self) -> bool:
        if self.setup.env.sim.compile is not None:
            return self.setup.env.sim.compile
        has_compiler = shutil.which(os.environ.get("CXX", "clang++" if sys.platform == "darwin" else "g++"))
        return self.device != "cpu" or (self.is_long and has_compiler is not None)


def checkpoint_to_resume(run: Run, path: Path | None) -> Checkpoint | None:
    """The named checkpoint or the last. `None` for a run that has nothing but its config."""
    if path is None and not run.checkpoints():
        initial = run.folder / INITIAL
        return Checkpoint(run, initial, "the run's start") if initial.is_file() else None
    if path is None:
        return run.last_checkpoint()
    for later in run.checkpoints():
        if later.name == path.name:
            break
        try:
            read_checkpoint(later)
        except ShappyError:
            continue  # going back past a damaged checkpoint loses nothing
        raise ShappyError(f"resuming from {path.name} would overwrite {later.name}; use --init to branch from it")
    return Checkpoint(run, path)


def for_here_and_now(setup: Setup) -> Setup:
    """Where a saved run trained, and whether it uploaded, says nothing about this sitting."""
    setup.env.sim.device = "auto"
    setup.agent.logger = "tensorboard"
    return setup


def _budget(setup: Setup, options: TrainOptions, done: int) -> Budget:
    """A time budget alone is not cut short by the task's default count of iterations."""
    seconds = options.max_seconds or Budget.seconds
    if options.max_iterations is not None:
        setup.agent.max_iterations = done + options.max_iterations
    elif options.max_seconds is not None and not setup.is_overridden("agent.max_iterations"):
        return Budget(UNLIMITED, seconds)
    if setup.agent.max_iterations <= done:
        raise ShappyError(
            f"the run has done its {done} iterations; ask for more with --max_iterations or --max_seconds"
        )
    return Budget(setup.agent.max_iterations - done, seconds)


def _choose_teachers(setup: Setup, options: TrainOptions, source: Checkpoint | None) -> list[Teacher]:
    """Settle whether a new run learns from teachers or from reward. Overrides come afterwards."""
    agent = setup.agent
    if options.teachers:
        if not agent.learner().needs_teachers:
            if not isinstance(agent.algorithm, RslRlPpoAlgorithmCfg):
                raise ShappyError(f"{type(agent.algorithm).__name__} learns from reward, so it takes no --teacher")
            agent.distillation = DistillationCfg()
        if agent.part("anchor") is not None:
            agent.algorithm.anchor = None
        return [item if isinstance(item, Teacher) else Teacher.open(str(item), setup.task) for item in options.teachers]
    if source is not None:
        agent.distillation = None
        is_student = "critic_state_dict" not in source.contents
        if is_student and isinstance(agent.algorithm, RslRlPpoAlgorithmCfg):
            agent.algorithm.anchor = AnchorCfg()
            agent.algorithm.learning_rate = _FINE_TUNING_RATE
    return []


def _has_default_noise(setup: Setup, old: Setup) -> bool:
    """Whether `init_noise_std` differs from the old run's only because that run had it overridden."""
    return setup.agent.init_noise_std == Setup.of_task(old.task, old.agent_name).agent.init_noise_std


def _start(setup: Setup, source: Checkpoint, resumes: bool, notes: list[str]) -> Start:
    old = source.setup()
    if setup.agent.has_tied_weights() and not old.agent.has_tied_weights():
        if resumes or setup.is_overridden("agent.algorithm.symmetry.tie_weights"):
            raise ShappyError(f"tie_weights would destroy the weights of {source.path}, which were not trained tied")
        setup.agent.part("symmetry").tie_weights = False
        notes.append("The starting weights are not tied, so symmetry is kept by the mirror loss")
    if "critic_state_dict" not in source.contents and setup.agent.part("anchor") is not None:
        notes.append("It has no critic, so an anchor holds the policy near it; agent.algorithm.anchor=None frees it")
    lines = differences(to_data(old.agent), to_data(setup.agent), "agent")
    lines += differences(old.env.seed, setup.env.seed, "env.seed")
    changed = {line.partition(" ")[0] for line in lines} | set(setup.overridden)
    same_task = old.task == setup.task
    if _NOISE in changed and not resumes and not setup.is_overridden(_NOISE) and _has_default_noise(setup, old):
        changed.discard(_NOISE)
    if _NOISE in changed:
        notes.append(f"The exploration noise is set to {setup.agent.init_noise_std:g}")
        annealing = setup.agent.part("annealing")
        if annealing is not None and annealing.final_noise_std is not None and not setup.is_overridden(_NOISE_CAP):
            annealing.final_noise_std = None
            notes.append(f"{_NOISE_CAP} would take that back, so it is dropped")
    for path in (*_FRESH_WEIGHTS_ONLY, *[_FRESH_LEVELS_ONLY] * same_task, *["agent.schedules_from"] * resumes):
        if setup.is_overridden(path):
            raise ShappyError(f"{path} only shapes a run from scratch, and this one goes on from {source.path}")
    return Start(source.contents, resumes, same_task, old.env, changed)


def _finish(
    setup: Setup, options: TrainOptions, source: Checkpoint | None, teachers: list[Teacher], resumes: bool
) -> Plan:
    notes = setup.override(options.overrides)
    device = setup.settle()
    if not resumes or setup.is_overridden("env.scene.robot") or setup.is_overridden("env.sim.dt"):
        require_sound(setup.env.scene.robot, setup.env.sim)
        notes += damping_note(setup.env.scene.robot)
    learner = setup.agent.learner()
    if learner.needs_teachers != bool(teachers):
        raise ShappyError(
            "--teacher needs agent.distillation, which an override has dropped"
            if teachers
            else f"{setup.task} learns from a teacher: name a privileged run with --teacher, or a student with --init"
        )
    for path in filter(setup.is_overridden, learner.unused_settings):
        raise ShappyError(f"{path} has no effect on a run with {type(learner).__name__}")
    if options.teachers:
        learner.adopt(teachers, list(setup.env.scene.terrain.kinds()))
    if ranks.count() > 1 and not learner.shares_gradients:
        raise ShappyError(f"{type(learner).__name__} learns in one process, so it does not go with torchrun")
    if setup.agent.part("anchor") is not None and source is None:
        raise ShappyError("agent.algorithm.anchor holds a policy near the one that it starts from, so it needs --init")
    budget = _budget(setup, options, source.iteration + 1 if source is not None and resumes else 0)
    notes += [f"Teacher: {item.policy.checkpoint.describe()}" for item in teachers if item.policy.checkpoint]
    start = None
    if source is not None:
        notes.insert(0, f"{'Resuming' if resumes else 'Starting'} from {source.path} ({source.reason})")
        start = _start(setup, source, resumes, notes)
    return Plan(setup, device, budget, start, teachers, notes)


def plan_new_run(setup: Setup | None, options: TrainOptions) -> Plan:
    source = find_checkpoint(options.init, setup.task if setup else None) if options.init else None
    if setup is not None:
        setup = setup.copy()
    elif source is not None:
        setup = for_here_and_now(source.setup_to_go_on_with())
    else:
        raise ShappyError("name a task with --task (list_envs shows them), or a run with --resume")
    return _finish(setup, options, source, _choose_teachers(setup, options, source), resumes=False)


def plan_resume(run: Run, source: Checkpoint | None, options: TrainOptions) -> Plan:
    """Call it with the run locked."""
    if options.log_dir is not None and Path(options.log_dir).resolve() != run.folder.resolve():
        raise ShappyError("--resume continues a run in its own folder; use --init to start one in another --log_dir")
    if options.runner not in (None, run.runner):
        raise ShappyError(f"--runner is {options.runner}, but the run was trained with {run.runner}")
    if source is not None and "averaged" in source.infos:
        raise ShappyError(f"{source.path} is an average and has no optimiser to resume; start from it with --init")
    if source is not None and "fitted" in source.infos:
        raise ShappyError(f"{source.path} was fitted to recordings and has no optimiser; start from it with --init")
    if source is None:
        setup = Setup.from_data(read_params(run.params), run.task, run.agent_name, run.folder)
    else:
        setup = source.setup_to_go_on_with()
    teachers = kept_teachers(run) if setup.agent.learner().needs_teachers else []
    plan = _finish(for_here_and_now(setup), options, source, teachers, resumes=True)
    plan.notes += [f"Taking up an edit of {run.params}: {line}" for line in (source.edits if source else [])]
    return plan


def refuse_shipped(run: Run) -> None:
    shipped = get_task(run.task).pretrained
    if shipped is not None and shipped.resolve() == run.folder.resolve():
        raise ShappyError("a pretrained policy cannot be resumed in place; start from it with --init pretrained")
