"""What the controller of unitree_rl_lab does with a policy's folder."""

from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from torch import Tensor

from shappy_lab.config.storage import parse_yaml
from shappy_lab.deploy.controllers import Files, Floats, Ids, Sensed
from shappy_lab.errors import ShappyError
from shappy_robots.go2.robot import SDK_JOINTS

SETTINGS_FILE = "params/deploy.yaml"
NETWORK_FILE = "exported/policy.onnx"
COMMAND_AXES = ("lin_vel_x", "lin_vel_y", "ang_vel_z")
TERM_WIDTHS = {
    "base_ang_vel": 3,
    "projected_gravity": 3,
    "velocity_commands": 3,
    "joint_pos_rel": 12,
    "joint_vel_rel": 12,
    "last_action": 12,
    "gait_phase": 2,
}

Pair = Annotated[list[float], Field(min_length=2, max_length=2)]
PerJoint = Annotated[list[float], Field(min_length=12, max_length=12)]


class _Section(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class _Ranges(_Section):
    lin_vel_x: Pair
    lin_vel_y: Pair
    ang_vel_z: Pair


class _Command(_Section):
    ranges: _Ranges


class _Action(_Section):
    scale: PerJoint
    offset: PerJoint
    clip: Annotated[list[Pair], Field(min_length=12, max_length=12)] | None = None
    joint_ids: list[int] | None = None


class _Term(_Section):
    params: dict[str, Any] | None = None
    scale: list[float] | None = None
    clip: Pair | None = None
    history_length: Annotated[int, Field(ge=1, le=1000)] = 1


class _Settings(_Section):
    """The keys that the controller reads. It ignores all others."""

    joint_ids_map: list[int]
    step_dt: Annotated[float, Field(ge=0.002, le=0.2)]
    stiffness: PerJoint
    damping: PerJoint
    default_joint_pos: PerJoint
    commands: Annotated[dict[Literal["base_velocity"], _Command], Field(min_length=1)]
    actions: Annotated[dict[Literal["JointPositionAction"], _Action], Field(min_length=1)]
    observations: dict[str, _Term]


def _read_settings(contents: bytes) -> _Settings:
    try:
        settings = _Settings.model_validate(parse_yaml(contents, SETTINGS_FILE))
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"])) or SETTINGS_FILE
        raise ShappyError(f"Unitree's controller cannot read '{place}': {problem['msg']}") from None
    if sorted(settings.joint_ids_map) != list(range(12)):
        raise ShappyError("joint_ids_map must hold each number from 0 to 11 once")
    if settings.actions["JointPositionAction"].joint_ids not in (None, list(range(12))):
        raise ShappyError("the action's joint_ids must be null, or all 12 joints in the policy's order")
    for name, term in settings.observations.items():
        if name not in TERM_WIDTHS:
            raise ShappyError(f"Unitree's controller has no observation '{name}'; it has {', '.join(TERM_WIDTHS)}")
        if term.scale is not None and len(term.scale) != TERM_WIDTHS[name]:
            raise ShappyError(f"the scale of the observation '{name}' must have {TERM_WIDTHS[name]} values")
        if name == "gait_phase" and not (term.params or {}).get("period"):
            raise ShappyError("the observation gait_phase needs params.period")
    return settings


def _open_network(contents: bytes, inputs: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    try:
        session = onnxruntime.InferenceSession(contents, options)
    except Exception as error:
        raise ShappyError(f"cannot read {NETWORK_FILE}: {error}") from None
    found = [(item.name, item.shape) for item in (*session.get_inputs(), *session.get_outputs())]
    if found != [("obs", [1, inputs]), ("actions", [1, 12])]:
        raise ShappyError(f"{NETWORK_FILE} must map obs (1, {inputs}) to actions (1, 12), and has {found}")
    return session


class UnitreeReplica:
    idle_seconds = 1.0
    fade_seconds = 1.0

    def __init__(self, files: Files) -> None:
        self._settings = settings = _read_settings(files[SETTINGS_FILE])
        inputs = sum(TERM_WIDTHS[name] * term.history_length for name, term in settings.observations.items())
        self._session = _open_network(files[NETWORK_FILE], inputs)
        self._action = settings.actions["JointPositionAction"]
        self._stick = np.transpose([getattr(settings.commands["base_velocity"].ranges, axis) for axis in COMMAND_AXES])
        self.joint_names = [SDK_JOINTS[index] for index in settings.joint_ids_map]
        self.period = settings.step_dt
        self.stiffness = np.array(settings.stiffness)[settings.joint_ids_map]
        self.damping = np.array(settings.damping)[settings.joint_ids_map]
        self.default_pose = np.array(settings.default_joint_pos)
        self.idle_gains = (self.stiffness, self.damping)
        self.start(0)

    def start(self, count: int) -> None:
        self._last_action = np.zeros((count, 12))
        self._ticks = np.zeros(count, dtype=int)
        self._histories = {
            name: np.zeros((count, term.history_length, TERM_WIDTHS[name]))
            for name, term in self._settings.observations.items()
        }

    def infer(self, observations: Tensor) -> Tensor:
        rows = observations.float().numpy()
        return torch.from_numpy(np.concatenate([self._session.run(None, {"obs": row[None]})[0] for row in rows]))

    def _value(self, name: str, ids: Ids, sensed: Sensed) -> Floats:
        if name == "gait_phase":
            period = (self._settings.observations[name].params or {})["period"]
            angle = 2 * np.pi * (self._ticks[ids] + 1) * self.period / period
            return np.stack([np.sin(angle), np.cos(angle)], axis=1)
        return {
            "base_ang_vel": sensed.gyro,
            "projected_gravity": sensed.gravity,
            "velocity_commands": sensed.command.clip(*self._stick),
            "joint_pos_rel": sensed.angles - self.default_pose,
            "joint_vel_rel": sensed.speeds,
            "last_action": self._last_action[ids],
        }[name]

    def observe(self, ids: Ids, sensed: Sensed) -> Floats:
        """Take in a tick's readings, and return the network's input."""
        is_first = (self._ticks[ids] == 0)[:, None, None]
        for name, term in self._settings.observations.items():
            value = self._value(name, ids, sensed).clip(*term.clip or (-np.inf, np.inf)) * (term.scale or 1.0)
            history = self._histories[name]
            history[ids] = np.where(
                is_first, value[:, None], np.concatenate([history[ids, 1:], value[:, None]], axis=1)
            )
        self._ticks[ids] += 1
        return np.concatenate([history[ids].reshape(len(ids), -1) for history in self._histories.values()], axis=1)

    def tick(self, ids: Ids, sensed: Sensed, fade: float) -> Floats:
        """It fades nothing in."""
        self._last_action[ids] = self.infer(torch.from_numpy(self.observe(ids, sensed))).numpy()
        targets = self._last_action[ids] * self._action.scale + self._action.offset
        return targets if self._action.clip is None else targets.clip(*np.transpose(self._action.clip))
