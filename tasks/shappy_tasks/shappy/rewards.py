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
    track_lin_vel_xy_exp = RewTerm(mdp.track_lin_vel_xy_yaw_frame_exp, {**COMMAND, "std": 0.3}, 1.8)
    track_ang_vel_z_exp = RewTerm(mdp.track_ang_vel_z_exp, {**COMMAND, "std": 0.7}, 1.0)
    progress = RewTerm(mdp.progress, {**COMMAND, "enough": 0.7}, 1.8)
    turning_progress = RewTerm(mdp.turning_progress, COMMAND, 1.0)
    alive = RewTerm(mdp.is_alive, {}, 0.2)
    failure = RewTerm(mdp.is_terminated, {}, -50.0)
    feet_air_time = RewTerm(mdp.feet_air_time, {**COMMAND, "sensor_cfg": FEET, "threshold": 0.2, "max_time": 0.2}, 3.0)
    # Without this the robot ignores backward and turning commands, whose first steps cost more than they earn.
    trot = RewTerm(mdp.trot, {**COMMAND, "sensor_cfg": FEET, "height": 0.02, "max_time": 0.45}, 1.5)
    # The curriculum raises these three from 0.
    lane_offset = RewTerm(mdp.lane_offset_l2, {"free": 0.08}, 0.0, "style")
    velocity_error = RewTerm(mdp.lin_vel_xy_error_l2, COMMAND, 0.0, "style", 0.0)
    # Left to itself the robot trails its back feet, and the front knees then carry too much.
    foot_placement = RewTerm(
        mdp.foot_placement_l2, {"sensor_cfg": FEET, "front": 0.06, "back": -0.07}, 0.0, "style", 0.4
    )

    action_rate_l2 = RewTerm(mdp.action_rate_l2, {}, -0.05, "style")
    dof_torques_l2 = RewTerm(mdp.joint_torques_l2, {}, -0.01, "style")
    dof_acc_l2 = RewTerm(mdp.joint_acc_l2, {}, -2.5e-7, "style")
    feet_slide = RewTerm(
        mdp.feet_slide, {"sensor_cfg": FEET, "asset_cfg": SceneEntityCfg("robot", body_names="foot_.*")}, -0.05, "style"
    )
    undesired_contacts = RewTerm(mdp.undesired_contacts, {"sensor_cfg": NOT_FEET, "threshold": 1.0}, -1.0, "style", 0.4)
    stand_still = RewTerm(mdp.stand_still_joint_deviation_l1, COMMAND, -0.3, "style")

    lin_vel_z_l2 = RewTerm(mdp.lin_vel_z_l2, {}, -0.5, "style", _ON_STEPS)
    ang_vel_xy_l2 = RewTerm(mdp.ang_vel_xy_l2, {}, -0.02, "style", _ON_STEPS)
    flat_orientation_l2 = RewTerm(mdp.flat_orientation_l2, {}, -4.0, "style", _ON_STEPS)
    base_height_l2 = RewTerm(mdp.base_height_l2, {"target_height": 0.172}, -100.0, "style", _ON_STEPS)
    abduction = RewTerm(
        mdp.joint_deviation_l2, {"asset_cfg": SceneEntityCfg("robot", joint_names="leg_.*_2")}, -0.5, "style", _ON_STEPS
    )

    overheating = RewTerm(mdp.motor_overheating, {"rated_torque": 1.0}, -0.4, "motor")
    impacts = RewTerm(mdp.contact_forces, {"sensor_cfg": FEET, "threshold": 35.0}, -0.006, "motor")
    descent_speed = RewTerm(mdp.descent_speed_l2, {"limit": 0.45}, -40.0, "motor")
