"""Each randomiser, by its physical effect."""

import math

import numpy as np
import pytest

from helpers import make, place, plain_cfg, run, task_setup
from shappy_lab import mdp
from shappy_lab.errors import ConfigError
from shappy_lab.managers import EventTermCfg, SceneEntityCfg

TORSO = SceneEntityCfg("robot", body_names="base_link")


def with_event(backend, func, mode="reset", interval=None, **params):
    cfg = plain_cfg(2, backend)
    cfg.events = {"under_test": EventTermCfg(func, params, mode, interval)}
    return cfg


def foot_loads(env):
    """Vertical force on the front and on the back feet."""
    return env.scene["contact_forces"].data.net_forces_w[0, -4:, 2].view(2, 2).sum(dim=1)


@pytest.mark.parametrize("grippy_feet", [False, True], ids=["own model", "feet with priority"])
def test_on_one_slope_low_friction_slides_and_high_friction_holds(backend, grippy_feet, tmp_path):
    travel = []
    for friction in (0.1, 1.0):
        cfg = with_event(backend, mdp.randomize_rigid_body_material, static_friction_range=(friction, friction))
        cfg.sim.gravity = (9.81 * math.sin(0.2), 0.0, -9.81 * math.cos(0.2))
        if grippy_feet:
            text = (
                cfg.scene.robot.mjcf_path().read_text().replace('friction="0.8', 'priority="1" condim="6" friction="2')
            )
            cfg.scene.robot.mjcf = tmp_path / "robot.xml"
            cfg.scene.robot.mjcf.write_text(text)
        env = make(cfg)
        run(env, 50)
        travel.append(env.scene.robot.data.foot_pos_w[0, 0, 0].item() - 0.0657)
    assert travel[0] > 0.3 and abs(travel[1]) < 0.02


@pytest.mark.parametrize("mode", ["startup", "reset"])
def test_added_mass_is_carried_by_the_feet(backend, mode):
    added = {"mass_distribution_params": (1.0, 1.0), "operation": "add", "asset_cfg": TORSO}
    env = make(with_event(backend, mdp.randomize_rigid_body_mass, mode, **added))
    run(env, 60)
    assert foot_loads(env).sum() == pytest.approx(4.17 * 9.81, rel=0.01)


def test_each_world_derives_its_constants_from_its_own_mass(backend):
    env = make(with_event(backend, mdp.randomize_rigid_body_mass, mass_distribution_params=(0.5, 2), operation="scale"))
    env.reset()
    run(env, 1)
    masses = env.sim.field("body_mass").sum(dim=1)
    assert masses[0] != masses[1]
    np.testing.assert_allclose(env.sim.field("body_subtreemass")[:, 1], masses, rtol=1e-5)


def test_a_forward_centre_of_mass_loads_the_front_feet(backend):
    shares = []
    for shift in (-0.03, 0.03):
        env = make(with_event(backend, mdp.randomize_rigid_body_com, com_range={"x": (shift, shift)}, asset_cfg=TORSO))
        run(env, 60)
        shares.append(foot_loads(env)[0] / foot_loads(env).sum())
    assert shares[1] - shares[0] == pytest.approx(0.06 * 1.506 / 3.17 / 0.15, abs=0.05)


def test_gains_set_the_torque(backend):
    gains = {"stiffness_distribution_params": (0.4, 0.4), "damping_distribution_params": (0.5, 0.5)}
    env = make(with_event(backend, mdp.randomize_actuator_gains, **gains))
    place(env, (0.0, 0.0, 2.0))
    env.sim.qvel[:, 6:] = 2.0
    run(env, 1, 0.2)
    np.testing.assert_allclose(env.scene.robot.data.substep_torque[:, 0], 2.0 * 0.75 * 0.2 - 0.125 * 2.0, atol=1e-5)


def test_feet_sink_further_into_soft_ground(backend):
    depths = []
    for contact in ((0.01, 0.9, 0.95, 0.001), (0.02, 0.4575, 0.975, 0.016)):
        env = make(with_event(backend, mdp.randomize_contact_stiffness, hard=contact, soft=contact))
        run(env, 50)
        depths.append(0.01995 - env.scene.robot.data.foot_pos_w[..., 2].mean().item())
    assert 0 < depths[0] < 0.0002 and depths[1] == pytest.approx(0.0021, abs=0.0005)


@pytest.mark.parametrize("lag", [0, 2, 7])
def test_an_action_delay_holds_back_the_torque_by_whole_physics_steps(backend, lag):
    cfg = plain_cfg(1, backend)
    cfg.actions.joint_pos.delay_range_s, cfg.sim.gravity = (0.004 * lag, 0.004 * lag), (0.0, 0.0, 0.0)
    env, torques = make(cfg), []
    for _ in range(2):
        run(env, 1, 0.4)
        torques += env.scene.robot.data.substep_torque[0, :, 0].tolist()
    assert torques[: lag + 1] == pytest.approx([0] * lag + [5 * 0.3], abs=1e-4)


def test_the_imu_is_late_in_some_episodes_and_its_two_readings_are_late_together():
    cfg = task_setup(num_envs=32).env
    cfg.observations.policy.enable_corruption = False
    env = make(cfg)
    before, now = run(env, 3, 0.3)[0], run(env, 1, -0.3)[0]
    on_time, late = ((now["policy"][:, :6] == truth["critic"][:, :6]).all(dim=1) for truth in (now, before))
    assert (on_time ^ late).all() and 8 <= late.sum() <= 24


def test_a_push_comes_at_its_interval_and_moves_the_robot(backend):
    cfg = with_event(backend, mdp.push_by_setting_velocity, "interval", (0.1, 0.1), velocity_range={"y": (0.5, 0.5)})
    cfg.sim.gravity = (0.0, 0.0, 0.0)
    env, speeds = make(cfg), []
    for _ in range(10):
        run(env, 1)
        speeds.append(env.scene.robot.data.root_lin_vel_w[0, 1].item())
    assert speeds == pytest.approx([0] * 4 + [0.5] * 5 + [1.0], abs=1e-4)
    assert env.scene.robot.data.root_pos_w[0, 1] == pytest.approx(0.05, abs=1e-3)


def test_an_external_force_accelerates_the_robot(backend):
    cfg = with_event(
        backend, mdp.apply_external_force_torque, force_range=(3.17, 3.17), torque_range=(0, 0), asset_cfg=TORSO
    )
    cfg.sim.gravity = (0.0, 0.0, 0.0)
    env = make(cfg)
    run(env, 5)
    assert env.scene.robot.data.root_lin_vel_w[0].tolist() == pytest.approx([0.1] * 3, abs=0.04)


def test_a_thousand_resets_stay_within_the_ranges_around_nominal():
    cfg = task_setup(num_envs=8).env
    cfg.events.mass.mode = cfg.events.centre_of_mass.mode = "reset"
    env, events = make(cfg), cfg.events
    for _ in range(1000):
        env.reset()

    def ratio(name):
        return env.sim.field(name) / env.sim.nominal(name)

    checks = [
        (ratio("body_mass")[:, 1:], events.mass.params["mass_distribution_params"]),
        (ratio("body_inertia")[:, 1:], events.mass.params["mass_distribution_params"]),
        (
            (env.sim.field("body_ipos") - env.sim.nominal("body_ipos"))[:, 1, 0],
            events.centre_of_mass.params["com_range"]["x"],
        ),
        (ratio("actuator_gainprm")[:, :12, 0], events.gains.params["stiffness_distribution_params"]),
        (
            -env.sim.field("actuator_biasprm")[:, ::12, 2].sum(dim=1) / 0.25,
            events.gains.params["damping_distribution_params"],
        ),
        (env.sim.field("geom_friction")[:, 0, 0], events.friction.params["static_friction_range"]),
        (env.sim.field("geom_solref")[:, 0, 0], (0.01, 0.02)),
    ]
    for values, (low, high) in checks:
        assert low - 1e-6 <= values.min() < values.max() <= high + 1e-6


def test_a_range_that_could_make_a_mass_negative_is_refused():
    with pytest.raises(ConfigError, match="zero or negative"):
        make(with_event("mujoco", mdp.randomize_rigid_body_mass, mass_distribution_params=(-1, 1), operation="add"))
