"""How observations and actions change when the world is reflected left to right.

A mirror is a pair of lists: entry i of the reflected vector is `sign[i] * vector[index[i]]`.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from shappy_lab.errors import ConfigError
from shappy_lab.managers.term import blamed_on
from shappy_lab.mdp.actions import JointPositionAction
from shappy_lab.scene.layout import find_twins
from shappy_lab.tensors import index_list

if TYPE_CHECKING:
    from shappy_lab.envs import ManagerBasedRLEnv

Mirror = tuple[Sequence[int], Sequence[float]]
Rule = Callable[["ManagerBasedRLEnv", Mapping[str, Any], int], Mirror]
"""Gives a term's mirror from the environment, the term's parameters and its width."""
_ANGLE_TOLERANCE = 0.02


def mirrored[F](rule: Rule) -> Callable[[F], F]:
    """Declare how an observation term is reflected, which symmetry needs to know."""

    def declare(term: F) -> F:
        term.mirror_rule = staticmethod(rule)  # type: ignore[attr-defined]
        return term

    return declare


def signs(*values: float) -> Rule:
    """Entries stay in place and take these signs, repeated to the term's width."""
    return lambda env, params, width: (range(width), (values * width)[:width])


UNCHANGED, VECTOR, ANGULAR = signs(1), signs(1, -1, 1), signs(-1, 1, -1)


def _within(selected: list[int], twins: Sequence[int], names: list[str]) -> list[int]:
    for item in selected:
        if twins[item] not in selected:
            raise ConfigError(f"symmetry needs '{names[twins[item]]}' to be selected with its twin '{names[item]}'")
    return [selected.index(twins[item]) for item in selected]


def joint_mirror(env: "ManagerBasedRLEnv", joints: list[int]) -> Mirror:
    layout = env.scene.robot.layout
    twins, sign = layout.mirrored_joints()
    return _within(joints, twins, layout.joint_names), [sign[joint] for joint in joints]


def _link_twins(env: "ManagerBasedRLEnv", links: list[int]) -> list[int]:
    layout = env.scene.robot.layout
    return _within(links, layout.mirrored_links(), layout.body_names)


def joints(env: "ManagerBasedRLEnv", params: Mapping[str, Any], width: int) -> Mirror:
    """One signed value for each joint of `asset_cfg`."""
    return joint_mirror(env, index_list(params["asset_cfg"].joint_ids, env.scene.robot.num_joints))


def _require_own_mirror(values: Tensor, mirror: Mirror, what: str) -> None:
    """A mirror has no offset, so a constant that goes into the values must be its own reflection."""
    index, sign = mirror
    if not torch.allclose(values[list(index)] * values.new_tensor(sign), values, atol=_ANGLE_TOLERANCE):
        raise ConfigError(f"symmetry needs {what} to be alike on the left and the right")


def joint_angles(env: "ManagerBasedRLEnv", params: Mapping[str, Any], width: int) -> Mirror:
    """As `joints`, for angles that are not taken from the default pose."""
    data = env.scene.robot.data
    standing = (data.default_joint_pos - data.joint_ref * params["from_ref"])[0, params["asset_cfg"].joint_ids]
    _require_own_mirror(standing, joints(env, params, width), "the joints' zeros (or use joint_pos_rel)")
    return joints(env, params, width)


def joint_magnitudes(env: "ManagerBasedRLEnv", params: Mapping[str, Any], width: int) -> Mirror:
    """One unsigned value for each joint of `asset_cfg`."""
    return joints(env, params, width)[0], [1] * width


def actions(env: "ManagerBasedRLEnv", params: Mapping[str, Any], width: int) -> Mirror:
    index: list[int] = []
    sign: list[float] = []
    for name, term in env.action_manager.terms.items():
        if not hasattr(term, "joint_ids"):
            raise ConfigError(f"symmetry cannot reflect the action '{name}', which has no joint_ids")
        twins, own = joint_mirror(env, term.joint_ids)
        if isinstance(term, JointPositionAction):
            rest = env.scene.robot.data.default_joint_pos[0, term.joint_ids]
            _require_own_mirror(term.offset - rest, (twins, own), f"the offset of the action '{name}'")
            _require_own_mirror(term.scale, (twins, [1.0] * len(own)), f"the scale of the action '{name}'")
        index, sign = index + [len(index) + twin for twin in twins], [*sign, *own]
    return index, sign


def contacts(env: "ManagerBasedRLEnv", params: Mapping[str, Any], width: int) -> Mirror:
    """One unsigned value, or one vector, for each link of `sensor_cfg`."""
    links = env.scene[params["sensor_cfg"].name].link_ids
    twins = _link_twins(env, [links[item] for item in index_list(params["sensor_cfg"].body_ids, len(links))])
    each = width // len(twins)
    return [twin * each + axis for twin in twins for axis in range(each)], [1, -1, 1][:each] * len(twins)


def feet(env: "ManagerBasedRLEnv", params: Mapping[str, Any], width: int) -> Mirror:
    """One unsigned value for each foot."""
    return _link_twins(env, list(env.scene.robot.layout.foot_ids)), [1] * width


def rays(env: "ManagerBasedRLEnv", params: Mapping[str, Any], width: int) -> Mirror:
    """One unsigned value for each ray of `sensor_cfg`."""
    sensor = env.scene[params["sensor_cfg"].name]
    points = np.pad(sensor.pattern, ((0, 0), (0, 1)))
    twins = find_twins(points, points[:, :0], [f"the ray at {point}" for point in sensor.pattern])
    return [link * len(twins) + twin for link in _link_twins(env, sensor.link_ids) for twin in twins], [1] * width


def action_mirror(env: "ManagerBasedRLEnv") -> tuple[Tensor, Tensor]:
    index, sign = actions(env, {}, env.num_actions)
    return torch.tensor(index, device=env.device), torch.tensor(sign, dtype=torch.float32, device=env.device)


def group_mirror(env: "ManagerBasedRLEnv", name: str) -> tuple[Tensor, Tensor]:
    """The mirror of a whole observation group, history included."""
    group = env.observation_manager.groups[name]
    twins, all_signs = torch.arange(group.value.shape[1]), torch.ones(group.value.shape[1])
    for name, columns in group.columns().items():
        term = group.channels[name].term
        with blamed_on(term.label):
            if not hasattr(term.func, "mirror_rule"):
                raise ConfigError("symmetry cannot reflect this term. Decorate it with mdp.mirror.mirrored")
            index, sign = term.func.mirror_rule(env, term.params, columns.shape[1])
        twins[columns], all_signs[columns] = columns[:, list(index)], torch.tensor(list(sign), dtype=torch.float32)
    return twins.to(env.device), all_signs.to(env.device)
