"""What the actor and the critic of any quadruped see."""

from shappy_lab import mdp
from shappy_lab.managers import ObservationGroupCfg, SceneEntityCfg, UniformNoiseCfg
from shappy_lab.managers import ObservationTermCfg as ObsTerm
from shappy_tasks.any_robot.fit import Fit
from shappy_tasks.shappy.observations import COMMAND


def _noise(size: float) -> UniformNoiseCfg:
    return UniformNoiseCfg(n_min=-size, n_max=size)


def _scan(name: str, offset: float) -> ObsTerm:
    return ObsTerm(func=mdp.height_scan, params={"sensor_cfg": SceneEntityCfg(name), "offset": offset})


def observations(fit: Fit) -> dict[str, ObservationGroupCfg]:
    """The actor's group has the terms, order and history of Unitree's controller."""
    sensed = {
        "base_ang_vel": ObsTerm(func=mdp.base_ang_vel, noise=_noise(0.15)),
        "projected_gravity": ObsTerm(func=mdp.projected_gravity, noise=_noise(0.04)),
        "velocity_commands": ObsTerm(func=mdp.generated_commands, params=COMMAND),
        "joint_pos_rel": ObsTerm(func=mdp.joint_pos_rel, noise=_noise(0.01)),
        "joint_vel_rel": ObsTerm(func=mdp.joint_vel_rel, noise=_noise(1.0)),
        "last_action": ObsTerm(func=mdp.last_action),
    }
    feet = {"sensor_cfg": fit.foot_contacts}
    estimates = {
        "base_lin_vel": ObsTerm(func=mdp.base_lin_vel),
        "foot_heights": _scan("foot_scanner", 0.0),
        "foot_contacts": ObsTerm(func=mdp.contact_state, params=feet),
    }
    hidden = {
        "heights": _scan("height_scanner", fit.height),
        "foot_forces": ObsTerm(func=mdp.contact_force, params=feet, clip=(-50 * fit.force, 50 * fit.force)),
        "air_time": ObsTerm(func=mdp.air_time, params=feet, clip=(0.0, 0.5 * fit.pace)),
        "physics": ObsTerm(func=mdp.physical_parameters),
        "delay": ObsTerm(func=mdp.action_delay, params={"action_name": "joint_pos"}),
        "tile": ObsTerm(func=mdp.tile_parameters),
        "lane": ObsTerm(func=mdp.lane_pose),
    }
    return {
        "policy": ObservationGroupCfg(enable_corruption=True, history_length=6).with_terms(**sensed),
        "critic": ObservationGroupCfg().with_terms(**sensed, **hidden),
        "estimates": ObservationGroupCfg().with_terms(**estimates),
    }
