"""Writing a policy in the Pupper controller's format, or saying why the controller would misread it."""

from typing import Any

import numpy as np
import torch
from rsl_rl.models import MLPModel, RNNModel
from torch import Tensor, nn

from shappy_lab.deploy.chain import Dense, dense_chain, normalisation
from shappy_lab.deploy.contract import describe
from shappy_lab.deploy.controllers import ExportRefused
from shappy_lab.runs.policy import TrainedPolicy
from shappy_robots.pupper.replica import BLANK_FRAME, FRAME, MAX_DAMPING, MAX_STIFFNESS, OBSERVATION_LIMIT, PERIOD
from shappy_robots.pupper.robot import JOINT_NAMES

_FRAME_TERMS = [
    ("base_ang_vel", 3),
    ("projected_gravity", 3),
    ("generated_commands", 3),
    ("level_up_axis", 3),
    ("joint_pos_rel", 12),
    ("last_action", 12),
]
_ACTIVATIONS: dict[type, str] = {nn.ELU: "elu", nn.ReLU: "relu", nn.Tanh: "tanh", nn.Sigmoid: "sigmoid"}


def _frames(observations: list[dict[str, Any]]) -> int:
    """The history length, if the actor sees exactly what the robot supplies."""
    if len(observations) != 1:
        names = ", ".join(group["name"] for group in observations)
        raise ExportRefused(
            f"the actor reads the observation groups {names}, and the robot supplies only its own frame"
        )
    terms = observations[0]["terms"]
    found = [(term["func"].removeprefix("shappy_lab."), term["width"]) for term in terms]
    if found != _FRAME_TERMS:
        seen, wanted = (", ".join(f"{name} ({width})" for name, width in layout) for layout in (found, _FRAME_TERMS))
        raise ExportRefused(f"the actor's frame is {seen}, but the robot's is {wanted}")
    for term in terms:
        if term.get("command", "velocity") != "velocity":
            raise ExportRefused(f"the policy follows a {term['command']}, and the robot supplies a velocity command")
        if term["scale"] is not None and set(term["scale"]) != {1.0}:
            raise ExportRefused(f"the observation {term['name']} is scaled, and the robot scales nothing")
        if term["clip"] is not None and min(-term["clip"][0], term["clip"][1]) < OBSERVATION_LIMIT:
            raise ExportRefused(f"the observation {term['name']} is clipped to {term['clip']}, and the robot's to ±100")
        if term.get("joint_names", JOINT_NAMES) != JOINT_NAMES:
            raise ExportRefused(f"the observation {term['name']} does not have the joints in the robot's order")
    frames = max(term["frames"] for term in terms)
    if frames > 1 and observations[0]["history_layout"] != "by_frame":
        raise ExportRefused("the robot stacks whole frames, newest first, which is history_layout='by_frame'")
    if frames > 1 and [value for term in terms for value in term["history_fill"] or ()] != BLANK_FRAME:
        raise ExportRefused("history_fill differs from the robot's start-up frames: all zero but for gravity's z of −1")
    return frames


def _motors(contract: dict[str, Any]) -> dict[str, Any]:
    """The keys that say how outputs become torques."""
    action, *others = contract["actions"]
    if others or action["type"] != "JointPositionAction" or action["joint_names"] != JOINT_NAMES:
        raise ExportRefused("the controller needs one position action on the Pupper's 12 joints, in the robot's order")
    if action["offset"] != [contract["default_joint_pos"][name] for name in JOINT_NAMES]:
        raise ExportRefused("the controller adds the default pose to the actions, which is use_default_offset=True")
    if abs(contract["control_period"] - PERIOD) > 1e-9:
        raise ExportRefused(f"the policy runs at {1 / contract['control_period']:g} Hz, and the controller at 50 Hz")
    for gain, most in (("stiffness", MAX_STIFFNESS), ("damping", MAX_DAMPING)):
        if len(set(action[gain])) > 1:
            raise ExportRefused(f"the joints differ in {gain}, and the controller's file holds one gain for all")
        if action[gain][0] > most:
            raise ExportRefused(f"the {gain} is {action[gain][0]:g}, and the motor board clips it to {most:g}")
    # The controller cannot clip outputs, so the clip of training becomes tighter joint limits where it is the tighter.
    reach, (low, high) = contract["action_limit"] * np.abs(action["scale"]), np.transpose(action["target_limits"])
    return {
        "kp": action["stiffness"][0],
        "kd": action["damping"][0],
        "action_scale": action["scale"][0] if len(set(action["scale"])) == 1 else action["scale"],
        "default_joint_pos": action["offset"],
        "joint_lower_limits": np.maximum(low, action["offset"] - reach).round(9).tolist(),
        "joint_upper_limits": np.minimum(high, action["offset"] + reach).round(9).tolist(),
    }


def _numbers(tensor: Tensor) -> Any:
    """Nested lists with the few digits that identify each float32."""
    return tensor.detach().float().numpy().astype(str).astype(float).tolist()


def _entry(kind: str, width: int, *weights: Tensor, activation: str = "") -> dict[str, Any]:
    return {"type": kind, "activation": activation, "shape": [None, width], "weights": list(map(_numbers, weights))}


def _recurrent_entry(rnn: Any, inputs: Dense) -> dict[str, Any]:
    width, from_input = rnn.hidden_size, rnn.weight_ih_l0.double().T
    weight, bias = inputs.weight @ from_input, inputs.bias @ from_input + rnn.bias_ih_l0
    if rnn.mode == "LSTM":
        return _entry("lstm", width, weight, rnn.weight_hh_l0.T, bias + rnn.bias_hh_l0)
    order = [*range(width, 2 * width), *range(width), *range(2 * width, 3 * width)]  # update before reset
    biases = torch.stack([bias, rnn.bias_hh_l0.double()])
    return _entry("gru", width, weight[:, order], rnn.weight_hh_l0.T[:, order], biases[:, order])


def _layers(actor: MLPModel) -> list[dict[str, Any]]:
    """The actor as one chain, with its normaliser folded into the first layer."""
    entries, inputs = [], normalisation(actor)
    if isinstance(actor, RNNModel):
        entries, inputs = [_recurrent_entry(actor.rnn.rnn, inputs)], Dense.identity(actor.rnn.rnn.hidden_size)
    for layer in dense_chain(actor, inputs):
        kind = type(layer.activation)
        if layer.activation is not None and kind not in _ACTIVATIONS:
            raise ExportRefused(f"the controller has no {kind.__name__}; it has {', '.join(_ACTIVATIONS.values())}")
        entries.append(
            _entry("dense", len(layer.bias), layer.weight, layer.bias, activation=_ACTIVATIONS.get(kind, ""))
        )
    return entries


def policy_document(policy: TrainedPolicy) -> dict[str, Any]:
    contract = describe(policy)
    if "camera" in contract:
        raise ExportRefused("the actor reads a camera, and the controller supplies only the robot's own frame")
    frames = _frames(contract["observations"])
    header = {"use_imu": True, "observation_history": frames, "in_shape": [None, FRAME * frames], **_motors(contract)}
    return header | {"shappy_lab": contract, "layers": _layers(policy.actor)}
