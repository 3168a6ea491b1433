"""Shappy's reward, per second. It has no floor at zero, under which all ways of struggling would tie."""

from shappy_lab import mdp
from shappy_lab.config import configclass
from shappy_lab.managers import RewardTermCfg as RewTerm
from shappy_lab.managers import SceneEntityCfg
from shappy_tasks.shappy.observations import COMMAND, FEET, NOT_FEET

# On a stair the robot must pitch, bounce and spread its legs, so the terms against those are mostly lifted there.
_ON_STEPS = 0.15


@configclass
class RewardsCfg:
    track_lin_vel_xy_exp = RewTerm(func=mdp.track_lin_vel_xy_yaw_frame_exp, params={**COMMAND, "std": 0.3}, weight=1.8)
    track_ang_vel_z_exp = RewTerm(func=mdp.track_ang_vel_z_exp, params={**COMMAND, "std": 0.7}, weight=1.0)
    progress = RewTerm(func=mdp.progress, params={**COMMAND, "enough": 0.7, "min_speed": 0.1}, weight=2.6)
    turning_progress = RewTerm(func=mdp.turning_progress, params=COMMAND, weight=1.0)
    alive = RewTerm(func=mdp.is_alive, weight=0.2)
    failure = RewTerm(func=mdp.is_terminated, weight=-50.0)
    feet_air_time = RewTerm(
        func=mdp.feet_air_time, params={**COMMAND, "sensor_cfg": FEET, "threshold": 0.2, "max_time": 0.2}, weight=3.0
    )
    # Without this the robot ignores backward and turning commands, whose first steps cost more than they earn.
    trot = RewTerm(func=mdp.trot, params={**COMMAND, "sensor_cfg": FEET, "height": 0.03, "max_time": 0.45}, weight=3.2)
    # The curriculum raises these two from 0.
    velocity_error = RewTerm(func=mdp.lin_vel_xy_error_l2, params=COMMAND, weight=0.0, group="style", uneven_scale=0.0)
    # Left to itself the robot trails its back feet, and the front knees then carry too much.
    foot_placement = RewTerm(
        func=mdp.foot_placement_l2,
        params={"sensor_cfg": FEET, "front": 0.06, "back": -0.07},
        weight=0.0,
        group="style",
        uneven_scale=0.4,
    )

    action_rate_l2 = RewTerm(func=mdp.action_rate_l2, weight=-0.05, group="style")
    dof_torques_l2 = RewTerm(func=mdp.joint_torques_l2, weight=-0.01, group="style")
    dof_acc_l2 = RewTerm(func=mdp.joint_acc_l2, weight=-2.5e-7, group="style")
    feet_slide = RewTerm(
        func=mdp.feet_slide,
        params={"sensor_cfg": FEET, "asset_cfg": SceneEntityCfg("robot", body_names="foot_.*")},
        weight=-0.05,
        group="style",
    )
    undesired_contacts = RewTerm(
        func=mdp.undesired_contacts,
        params={"sensor_cfg": NOT_FEET, "threshold": 1.0},
        weight=-1.0,
        group="style",
        uneven_scale=0.4,
    )
    heading = RewTerm(func=mdp.heading_error_l1, params=COMMAND, weight=-3.0, group="style")

    stand_still = RewTerm(
        func=mdp.stand_still_joint_deviation_l1, params=COMMAND, weight=-0.3, group="style", uneven_scale=0.0
    )
    steps_at_rest = RewTerm(
        func=mdp.steps_at_rest, params={**COMMAND, "sensor_cfg": FEET}, weight=-0.6, group="standing"
    )
    speed_at_rest = RewTerm(func=mdp.base_speed_at_rest, params=COMMAND, weight=-4.0, group="standing")
    overrun = RewTerm(func=mdp.overrun, params={**COMMAND, "allowed": 0.05}, weight=-30.0, group="standing")
    joint_vel_at_rest = RewTerm(func=mdp.joint_vel_at_rest_l1, params=COMMAND, weight=-0.03, group="standing")
    torques_at_rest = RewTerm(
        func=mdp.joint_torques_at_rest_l2, params=COMMAND, weight=-0.3, group="standing", uneven_scale=_ON_STEPS
    )

    lin_vel_z_l2 = RewTerm(func=mdp.lin_vel_z_l2, weight=-0.5, group="style", uneven_scale=_ON_STEPS)
    ang_vel_xy_l2 = RewTerm(func=mdp.ang_vel_xy_l2, weight=-0.02, group="style", uneven_scale=_ON_STEPS)
    flat_orientation_l2 = RewTerm(func=mdp.flat_orientation_l2, weight=-4.0, group="style", uneven_scale=_ON_STEPS)
    base_height_l2 = RewTerm(
        func=mdp.base_height_l2, params={"target_height": 0.172}, weight=-100.0, group="style", uneven_scale=_ON_STEPS
    )
    abduction = RewTerm(
        func=mdp.joint_deviation_l2,
        params={"asset_cfg": SceneEntityCfg("robot", joint_names="leg_.*_2")},
        weight=-0.5,
        group="style",
        uneven_scale=_ON_STEPS,
    )

    overheating = RewTerm(
        func=mdp.motor_overheating, params={"rated_torque": 1.0, "smoothed_share": 0.6}, weight=-0.4, group="motor"
    )
    impacts = RewTerm(
        func=mdp.contact_forces, params={"sensor_cfg": FEET, "threshold": 35.0}, weight=-0.006, group="motor"
    )
    descent_speed = RewTerm(func=mdp.descent_speed_l2, params={"limit": 0.45}, weight=-40.0, group="motor")
