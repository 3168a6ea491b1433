"""Writing a policy for Unitree's controller, or saying why the controller would misread it."""

from typing import Any

import numpy as np

from shappy_lab.config.classes import children
from shappy_lab.config.storage import yaml_text
from shappy_lab.deploy.contract import describe
from shappy_lab.deploy.controllers import ExportRefused, Files
from shappy_lab.deploy.export import METADATA_KEY, onnx_file
from shappy_lab.runs.policy import TrainedPolicy
from shappy_robots.go2.replica import COMMAND_AXES, NETWORK_FILE, SETTINGS_FILE
from shappy_robots.go2.robot import SDK_JOINTS

_TERM_NAMES = {
    "shappy_lab.base_ang_vel": "base_ang_vel",
    "shappy_lab.projected_gravity": "projected_gravity",
    "shappy_lab.generated_commands": "velocity_commands",
    "shappy_lab.joint_pos_rel": "joint_pos_rel",
    "shappy_lab.joint_vel_rel": "joint_vel_rel",
    "shappy_lab.joint_vel": "joint_vel_rel",
    "shappy_lab.last_action": "last_action",
}


def _action(contract: dict[str, Any]) -> dict[str, Any]:
    action, *others = contract["actions"]
    if others or action["type"] != "JointPositionAction" or sorted(action["joint_names"]) != sorted(SDK_JOINTS):
        raise ExportRefused(f"the controller needs one position action on a Go2's joints, {', '.join(SDK_JOINTS)}")
    return action


def _term(term: dict[str, Any], joint_names: list[str], action_limit: float) -> dict[str, Any]:
    if term.get("command", "velocity") != "velocity":
        raise ExportRefused(f"the policy follows a {term['command']}, and the robot supplies a velocity command")
    if term.get("joint_names", joint_names) != joint_names:
        raise ExportRefused(f"the observation {term['name']} does not have the joints in the action's order")
    if term["frames"] > 1 and term["history_fill"] is not None:
        raise ExportRefused("the controller's history starts as copies of the first value, which is history_fill=None")
    clip = term["clip"]
    if term["func"] == "shappy_lab.last_action":  # the controller keeps the raw output, and training the clipped one
        clip = np.clip(clip or (-np.inf, np.inf), -action_limit, action_limit).tolist()
    return {
        "params": {"command_name": "base_velocity"} if "command" in term else {},
        "clip": clip and np.clip(clip, -1e9, 1e9).tolist(),
        "scale": np.broadcast_to(term["scale"] or 1.0, term["width"]).tolist(),
        "history_length": term["frames"],
    }


def _observations(contract: dict[str, Any], joint_names: list[str]) -> dict[str, Any]:
    found = {}
    for group in contract["observations"]:
        if group["history_layout"] != "by_term" and any(term["frames"] > 1 for term in group["terms"]):
            raise ExportRefused("the controller stacks each term's frames, oldest first: history_layout='by_term'")
        for term in group["terms"]:
            name = _TERM_NAMES.get(term["func"])
            if name is None or name in found:
                raise ExportRefused(f"the controller cannot supply the observation {group['name']}.{term['name']}")
            found[name] = _term(term, joint_names, contract["action_limit"])
    return found


def _stick_ranges(policy: TrainedPolicy) -> dict[str, list[float]]:
    """Those that it was trained on."""
    for command in children(policy.env.cfg.commands).values():
        ranges = getattr(command, "ranges", None)
        if all(hasattr(ranges, axis) for axis in COMMAND_AXES):
            return {axis: list(getattr(ranges, axis)) for axis in COMMAND_AXES}
    raise ExportRefused("the controller clamps the stick to the ranges of a velocity command, and the task has none")


def policy_files(policy: TrainedPolicy) -> Files:
    contract = describe(policy)
    if "camera" in contract:
        raise ExportRefused("the actor reads a camera, and the controller supplies none")
    if policy.actor.is_recurrent:
        raise ExportRefused("the actor is recurrent, and the controller keeps no state")
    action = _action(contract)
    names = action["joint_names"]
    in_sdk_order = [names.index(name) for name in SDK_JOINTS]
    # The controller cannot clip outputs, so the clip of training becomes one on the targets.
    reach = contract["action_limit"] * np.abs(action["scale"])
    low, high = np.transpose(action["target_limits"])
    clip = np.stack([np.maximum(low, action["offset"] - reach), np.minimum(high, action["offset"] + reach)], axis=1)
    settings = {
        "joint_ids_map": [SDK_JOINTS.index(name) for name in names],
        "step_dt": round(contract["control_period"], 9),
        "stiffness": [action["stiffness"][joint] for joint in in_sdk_order],
        "damping": [action["damping"][joint] for joint in in_sdk_order],
        "default_joint_pos": [contract["default_joint_pos"][name] for name in names],
        "commands": {"base_velocity": {"ranges": _stick_ranges(policy)}},
        "actions": {
            "JointPositionAction": {
                "scale": action["scale"],
                "offset": action["offset"],
                "clip": clip.round(9).tolist(),
                "joint_ids": None,
            }
        },
        "observations": _observations(contract, names),
        METADATA_KEY: {key: contract[key] for key in ("task", "checkpoint", "fingerprint")},
    }
    return {SETTINGS_FILE: yaml_text(settings).encode(), NETWORK_FILE: onnx_file(policy)}
