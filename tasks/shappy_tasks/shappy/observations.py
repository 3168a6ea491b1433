"""What Shappy's actor and critic see."""

from shappy_lab import mdp
from shappy_lab.config import configclass
from shappy_lab.managers import ObservationGroupCfg, SceneEntityCfg, UniformNoiseCfg
from shappy_lab.managers import ObservationTermCfg as ObsTerm

FEET = SceneEntityCfg("contact_forces", body_names="foot_.*")
NOT_FEET = SceneEntityCfg("contact_forces", body_names="base_link|leg_.*")
COMMAND = {"command_name": "base_velocity"}

_LIMIT = (-100.0, 100.0)
_IMU_DELAY = (0, 1)


def _noise(size: float) -> UniformNoiseCfg:
    return UniformNoiseCfg(n_min=-size, n_max=size)


@configclass
class RobotFrameCfg(ObservationGroupCfg):
    """The real controller's 36-value frame, in its history order and with its start-up fill."""

    enable_corruption = True
    history_length = 8
    history_layout = "by_frame"

    base_ang_vel = ObsTerm(
        func=mdp.base_ang_vel, noise=_noise(0.1), clip=_LIMIT, delay_range=_IMU_DELAY, history_fill=0.0
    )
    projected_gravity = ObsTerm(
        func=mdp.projected_gravity, noise=_noise(0.05), delay_range=_IMU_DELAY, history_fill=(0.0, 0.0, -1.0)
    )
    velocity_commands = ObsTerm(func=mdp.generated_commands, params=COMMAND, history_fill=0.0)
    up_axis = ObsTerm(func=mdp.level_up_axis, history_fill=0.0)
    joint_pos = ObsTerm(func=mdp.joint_pos_rel, noise=_noise(0.02), history_fill=0.0)
    actions = ObsTerm(func=mdp.last_action, history_fill=0.0)


@configclass
class EstimatesCfg(ObservationGroupCfg):
    """True values that the actor learns to estimate from its history. The critic sees them too."""

    base_lin_vel = ObsTerm(func=mdp.base_lin_vel)
    foot_heights = ObsTerm(func=mdp.height_scan, params={"sensor_cfg": SceneEntityCfg("foot_scanner"), "offset": 0.02})
    foot_contacts = ObsTerm(func=mdp.contact_state, params={"sensor_cfg": FEET})
    near_heights = ObsTerm(func=mdp.height_scan, params={"sensor_cfg": SceneEntityCfg("body_scanner"), "offset": 0.16})


@configclass
class CriticCfg(ObservationGroupCfg):
    """The rest of the true state."""

    base_ang_vel = ObsTerm(func=mdp.base_ang_vel)
    projected_gravity = ObsTerm(func=mdp.projected_gravity)
    velocity_commands = ObsTerm(func=mdp.generated_commands, params=COMMAND)
    joint_pos = ObsTerm(func=mdp.joint_pos_rel)
    joint_vel = ObsTerm(func=mdp.joint_vel_rel)
    joint_effort = ObsTerm(func=mdp.joint_effort)
    actions = ObsTerm(func=mdp.last_action)
    heights = ObsTerm(func=mdp.height_scan, params={"sensor_cfg": SceneEntityCfg("height_scanner"), "offset": 0.16})
    foot_forces = ObsTerm(func=mdp.contact_force, params={"sensor_cfg": FEET}, clip=(-50.0, 50.0))
    air_time = ObsTerm(func=mdp.air_time, params={"sensor_cfg": FEET}, clip=(0.0, 0.5))
    physics = ObsTerm(func=mdp.physical_parameters)
    delay = ObsTerm(func=mdp.action_delay, params={"action_name": "joint_pos"})
    tile = ObsTerm(func=mdp.tile_parameters)
    lane = ObsTerm(func=mdp.lane_pose)


@configclass
class ObservationsCfg:
    policy: RobotFrameCfg = RobotFrameCfg()
    critic: CriticCfg = CriticCfg()
    estimates: EstimatesCfg = EstimatesCfg()
