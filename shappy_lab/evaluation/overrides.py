"""Which `env.` overrides a course takes up. It refuses those that its own ground, driver or protocol would replace."""

import re
from collections.abc import Sequence

from shappy_lab.config import apply_override
from shappy_lab.envs import ManagerBasedRLEnvCfg
from shappy_lab.errors import ShappyError
from shappy_lab.runs.setup import FRICTION

_REPLACED = {
    r"env\.scene\.robot\.(battery|actuators\.\w+\.(velocity_limit|saturation_effort|backlash))": "the protocol sets it",
    r"env\.actions\.\w+\.delay_range_s": "the protocol sets the delay",
    r"env\.sim\.(?!gravity|integrator)": "the protocol sets the physics",
    r"env\.scene\.terrain\.(solref|solimp)": "the protocol sets the contacts",
    r"env\.seed": "a course takes --seed",
    r"env\.scene\.num_envs": "a course takes --trials",
    r"(?!env\.(scene\.|sim\.|actions\.|action_limit))": "it belongs to training",
}
_FITTED_MOTOR = r"env\.scene\.robot\.actuators\.\w+\.(effort_limit|armature|friction)"
_IN_THE_FILE = (
    r"env\.(action|scene\.(?!robot\.|terrain\.)|scene\.robot\.(init_state|actuators\.\w+\.(stiffness|damping)))"
)


def require_taken_up(overrides: Sequence[str], course: str, protocol: str, of_files: bool) -> None:
    """`of_files`: a policy is judged from its controller's files, and not from a run."""
    reasons = dict(_REPLACED)
    if course != "field":
        reasons[rf"(?!{re.escape(FRICTION)})env\.scene\.terrain"] = f"the {course} course has its own ground"
    if protocol == "hardware":
        reasons[_FITTED_MOTOR] = "the hardware protocol has the measured motor"
    if of_files:
        reasons[_IN_THE_FILE] = "the policy's file holds its own gains, pose and actions"
    for path in (text.partition("=")[0].strip() for text in overrides):
        for pattern, reason in reasons.items():
            if re.match(pattern, path):
                raise ShappyError(f"{path} would have no effect on a course, because {reason}")


def given_friction(overrides: Sequence[str]) -> float | None:
    """Of overrides that a config has taken, and so checked."""
    env = ManagerBasedRLEnvCfg()
    given = [text for text in overrides if text.partition("=")[0].strip() == FRICTION]
    for text in given:
        apply_override({"env": env}, text)
    return env.scene.terrain.friction if given else None
