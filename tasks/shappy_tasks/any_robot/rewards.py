"""Shappy's reward in the units of another robot, without the terms that guard Shappy's small motors."""

from shappy_lab import mdp
from shappy_lab.managers import RewardTermCfg as RewTerm
from shappy_lab.managers import SceneEntityCfg
from shappy_tasks.any_robot.fit import Fit
from shappy_tasks.shappy.observations import COMMAND

_ON_STEPS = 0.15


def _task(fit: Fit) -> dict[str, RewTerm]:
    feet = {**COMMAND, "sensor_cfg": fit.foot_contacts}
    swing = 0.2 * fit.pace**0.5
    return {
        "track_lin_vel_xy_exp": RewTerm(
            func=mdp.track_lin_vel_xy_yaw_frame_exp, params={**COMMAND, "std": 0.35}, weight=2.6
        ),
        "track_ang_vel_z_exp": RewTerm(func=mdp.track_ang_vel_z_exp, params={**COMMAND, "std": 0.55}, weight=2.0),
        "progress": RewTerm(func=mdp.progress, params={**COMMAND, "enough": 0.85, "min_speed": 0.1}, weight=2.6),
        "turning_progress": RewTerm(func=mdp.turning_progress, params=COMMAND, weight=1.0),
        "failure": RewTerm(func=mdp.is_terminated, weight=-100.0),
        "feet_air_time": RewTerm(
            func=mdp.feet_air_time, params={**feet, "threshold": swing, "max_time": swing}, weight=3.0
        ),
        "trot": RewTerm(
            func=mdp.trot, params={**feet, "height": 0.025 * fit.length, "max_time": 0.45 * fit.pace}, weight=3.2
        ),
        # Left to itself a strong robot bounds, which strikes hard and cannot go sideways.
        "off_trot": RewTerm(func=mdp.off_trot, params={"sensor_cfg": fit.foot_contacts}, weight=-1.2, uneven_scale=0.4),
    }


def _style(fit: Fit) -> dict[str, RewTerm]:
    terms = {
        "action_rate_l2": RewTerm(func=mdp.action_rate_l2, weight=-0.04),
        "dof_torques_l2": RewTerm(func=mdp.joint_torques_l2, weight=-0.03 / fit.torque**2),
        "dof_acc_l2": RewTerm(func=mdp.joint_acc_l2, weight=-2.5e-7),
        "dof_pos_limits": RewTerm(func=mdp.joint_pos_limits, weight=-2.0),
        "feet_slide": RewTerm(
            func=mdp.feet_slide, params={"sensor_cfg": fit.foot_contacts, "asset_cfg": fit.feet}, weight=-0.1 / fit.pace
        ),
        "impacts": RewTerm(
            func=mdp.contact_forces,
            params={"sensor_cfg": fit.foot_contacts, "threshold": 35.0 * fit.force},
            weight=-0.004 / fit.force,
        ),
        "heading": RewTerm(func=mdp.heading_error_l1, params=COMMAND, weight=-1.5),
        "velocity_error": RewTerm(func=mdp.lin_vel_xy_error_l2, params=COMMAND, weight=-15.0, uneven_scale=0.0),
        "lin_vel_z_l2": RewTerm(func=mdp.lin_vel_z_l2, weight=-1.0 / fit.length, uneven_scale=_ON_STEPS),
        "ang_vel_xy_l2": RewTerm(func=mdp.ang_vel_xy_l2, weight=-0.03 * fit.length, uneven_scale=_ON_STEPS),
        "flat_orientation_l2": RewTerm(func=mdp.flat_orientation_l2, weight=-5.0, uneven_scale=_ON_STEPS),
        "base_height_l2": RewTerm(
            func=mdp.base_height_l2,
            params={"target_height": round(0.97 * fit.height, 3)},
            weight=-200.0 / fit.length**2,
            uneven_scale=0.3,
        ),
    }
    if fit.has_other_contacts:
        params = {"sensor_cfg": fit.other_contacts, "threshold": fit.force}
        terms["undesired_contacts"] = RewTerm(func=mdp.undesired_contacts, params=params, weight=-1.5, uneven_scale=0.4)
    if fit.sideways_joints:
        hips = {"asset_cfg": SceneEntityCfg("robot", joint_names=fit.sideways_joints)}
        terms["abduction"] = RewTerm(func=mdp.joint_deviation_l2, params=hips, weight=-1.0, uneven_scale=0.5)
    return terms


def _standing(fit: Fit) -> dict[str, RewTerm]:
    feet = {**COMMAND, "sensor_cfg": fit.foot_contacts}
    return {
        "stand_still": RewTerm(func=mdp.stand_still_joint_deviation_l1, params=COMMAND, weight=-0.3, uneven_scale=0.0),
        "steps_at_rest": RewTerm(func=mdp.steps_at_rest, params=feet, weight=-0.6),
        "speed_at_rest": RewTerm(func=mdp.base_speed_at_rest, params=COMMAND, weight=-4.0 / fit.pace),
        "joint_vel_at_rest": RewTerm(func=mdp.joint_vel_at_rest_l1, params=COMMAND, weight=-0.03),
    }


def rewards(fit: Fit) -> dict[str, RewTerm]:
    groups = {"task": _task(fit), "style": _style(fit), "standing": _standing(fit)}
    return {name: term.replace(group=group) for group, terms in groups.items() for name, term in terms.items()}
