"""Everything besides the network that a robot needs in order to run a policy."""

from typing import Any

from shappy_lab.config import to_data
from shappy_lab.envs import ManagerBasedRLEnv
from shappy_lab.managers import SceneEntityCfg
from shappy_lab.managers.observation import ObservationChannel
from shappy_lab.mdp import JointPositionAction, VelocityCommand
from shappy_lab.rl.networks.models import image_group
from shappy_lab.runs.policy import TrainedPolicy
from shappy_lab.tensors import index_list


def _describe_term(name: str, channel: ObservationChannel, env: ManagerBasedRLEnv) -> dict[str, Any]:
    cfg, params, joint_names = channel.term.cfg, channel.term.params, env.scene.robot.joint_names
    description = {
        "name": name,
        "func": to_data(cfg.func, "func"),
        "params": {key: to_data(value) for key, value in params.items() if not isinstance(value, SceneEntityCfg)},
        "width": channel.width,
        "clip": to_data(cfg.clip),
        "scale": to_data(channel.scale),
        "frames": channel.frames,
        "history_fill": to_data(channel.fill),
    }
    if "command_name" in params:
        command = env.command_manager.get_term(str(params["command_name"]))
        description["command"] = "velocity" if isinstance(command, VelocityCommand) else type(command).__name__
    if isinstance(params.get("asset_cfg"), SceneEntityCfg) and description["func"].startswith("shappy_lab.joint_"):
        chosen = index_list(params["asset_cfg"].joint_ids, len(joint_names))
        description["joint_names"] = [joint_names[joint] for joint in chosen]
        if params.get("from_ref"):
            description["joint_ref"] = env.scene.robot.layout.joint_refs[chosen].tolist()
    return description


def describe(policy: TrainedPolicy) -> dict[str, Any]:
    """The contract as plain data, with nominal values. `docs/deploy.md` explains each key."""
    env, layout = policy.env, policy.env.scene.robot.layout
    actions = []
    for name, term in env.action_manager.terms.items():
        entry = {"name": name, "type": type(term).__name__, "width": term.action_dim}
        if isinstance(term, JointPositionAction):
            motors = term.motor_ids
            entry |= {
                "joint_names": term.joint_names,
                "offset": term.nominal_offset(),
                "scale": term.scale.tolist(),
                "target_limits": layout.target_limits[motors].clip(*term.clip.double().numpy()[..., None]).tolist(),
                "stiffness": layout.stiffness[motors].round(9).tolist(),
                "damping": layout.damping[motors].round(9).tolist(),
                "effort_limit": layout.effort_limits[motors].tolist(),
            }
        actions.append(entry)
    observations = []
    for name in policy.actor.obs_groups:
        group = env.observation_manager.groups[name]
        terms = [_describe_term(term, channel, env) for term, channel in group.channels.items()]
        observations.append({"name": name, "history_layout": group.cfg.history_layout, "terms": terms})
    images = image_group(policy.actor)
    camera = {"camera": to_data(env.observation_manager.cameras[images].cfg.nominal())} if images else {}
    return camera | {
        "task": policy.setup.task,
        "checkpoint": policy.path and policy.path.name,
        "fingerprint": policy.fingerprint(),
        "control_period": env.step_dt,
        "default_joint_pos": dict(zip(layout.joint_names, layout.default_joint_pos.tolist(), strict=True)),
        "action_limit": env.cfg.action_limit,
        "actions": actions,
        "observations": observations,
    }
