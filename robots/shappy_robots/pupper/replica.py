"""What the Pupper's neural controller and motor board do with a policy file."""

from typing import Annotated, Any

import numpy as np
import torch
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from torch import Tensor

from shappy_lab.deploy.controllers import Floats, Ids, Sensed
from shappy_lab.errors import ShappyError
from shappy_robots.pupper.network import Network
from shappy_robots.pupper.robot import DEFAULT_POSE, JOINT_NAMES

FRAME = 36
PERIOD = 0.02
OBSERVATION_LIMIT = 100.0
MAX_STIFFNESS, MAX_DAMPING = 10.0, 1.0
BLANK_FRAME = [-1.0 if index == 5 else 0.0 for index in range(FRAME)]
"""What the history holds from before the first tick: nothing but gravity."""

PerJoint = Annotated[list[float], Field(min_length=12, max_length=12)]


class _PolicyFile(BaseModel):
    """The keys that the controller reads. It ignores all others."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False)

    in_shape: Annotated[list[int | None], Field(min_length=2, max_length=2)]
    layers: Annotated[list[dict[str, Any]], Field(min_length=1)]
    kp: Annotated[float, Field(ge=0)]
    kd: Annotated[float, Field(ge=0)]
    action_scale: float | PerJoint
    joint_lower_limits: PerJoint
    joint_upper_limits: PerJoint
    default_joint_pos: PerJoint = DEFAULT_POSE
    observation_history: Annotated[int, Field(ge=1)] = 1
    use_imu: bool = True


class PupperReplica:
    joint_names = JOINT_NAMES
    period = PERIOD
    idle_seconds, fade_seconds = 1.0, 1.0
    idle_gains = (np.full(12, 7.5), np.full(12, 0.25))

    def __init__(self, document: dict[str, Any]) -> None:
        try:
            self._file = file = _PolicyFile.model_validate(document)
        except ValidationError as error:
            problem = error.errors()[0]
            raise ShappyError(f"the Pupper controller cannot read '{problem['loc'][0]}': {problem['msg']}") from None
        inputs = FRAME * file.observation_history
        if file.in_shape[1] != inputs:
            raise ShappyError(
                f"in_shape is {file.in_shape[1]}, but {file.observation_history} frames of 36 make {inputs}"
            )
        if not file.use_imu:
            raise ShappyError("use_imu is false, which the controller accepts only from a robot without an IMU")
        self._network = Network(file.layers, inputs)
        if self._network.outputs != len(DEFAULT_POSE):
            raise ShappyError(f"the last layer has {self._network.outputs} outputs, and the controller reads 12")
        self.stiffness = np.full(12, min(file.kp, MAX_STIFFNESS))
        self.damping = np.full(12, min(file.kd, MAX_DAMPING))
        self.default_pose = np.array(file.default_joint_pos)
        self.start(0)

    def start(self, count: int) -> None:
        self._history = torch.tensor(BLANK_FRAME).repeat(count, self._file.observation_history)
        self._last_action = np.zeros((count, len(DEFAULT_POSE)))
        self._network.start(count)

    def infer(self, observations: Tensor) -> Tensor:
        return self._network(observations.clamp(-OBSERVATION_LIMIT, OBSERVATION_LIMIT), torch.arange(len(observations)))

    def tick(self, ids: Ids, sensed: Sensed, fade: float) -> Floats:
        file, rows = self._file, torch.from_numpy(ids)
        up = np.broadcast_to([0.0, 0.0, 1.0], sensed.gyro.shape)
        angles = sensed.angles - self.default_pose
        frame = np.concatenate(
            [sensed.gyro, sensed.gravity, sensed.command, up, angles, self._last_action[ids]], axis=1
        )
        newest = torch.from_numpy(frame.clip(-OBSERVATION_LIMIT, OBSERVATION_LIMIT)).float()
        history = torch.cat([newest, self._history[rows, :-FRAME]], dim=1)
        self._history[rows] = history
        self._last_action[ids] = action = fade * self._network(history, rows).double().numpy()
        return np.clip(self.default_pose + action * file.action_scale, file.joint_lower_limits, file.joint_upper_limits)
