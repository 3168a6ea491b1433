"""The Pupper v3 in simulation."""

from shappy_lab.deploy.controllers import Hardware
from shappy_lab.scene import ActuatorCfg, ArticulationCfg
from shappy_lab.scene.motor_model import MotorModel

JOINT_NAMES = [f"leg_{leg}_{joint}" for leg in ("front_r", "front_l", "back_r", "back_l") for joint in (1, 2, 3)]
DEFAULT_POSE = [0.26, 0.0, -0.52, -0.26, 0.0, 0.52] * 2

PUPPER_V3_CFG = ArticulationCfg(
    mjcf="shappy_robots:pupper/pupper_v3.xml",
    init_state=ArticulationCfg.InitialStateCfg(
        pos=(0.0, 0.0, 0.165), joint_pos=dict(zip(JOINT_NAMES, DEFAULT_POSE, strict=True))
    ),
    actuators={
        "legs": ActuatorCfg(
            stiffness=5.0,
            damping=0.25,
            effort_limit=3.0,
            saturation_effort=4.5,
            velocity_limit=30.0,
            rated_effort=1.0,
            target_margin=0.1,  # as the motor board does
        )
    },
    feet="foot_.*",
    minor_colliders=["shin_.*"],
    controller="pupper",
)

PUPPER_V3_HARDWARE = Hardware(
    # From `fit_motors` on the recordings of github.com/Nate711/real2sim_controller: see docs/motors.md.
    motor=MotorModel(
        delay=0.0194, stiffness_scale=0.708, damping_scale=0.577, armature=1.2e-4, friction=0.07, effort_limit=1.77
    ),
    # The rest is from the maker's specification, ROS simulator and stock controller settings.
    stall_torque=4.5,
    no_load_speed=30.0,
    backlash=0.01,
    imu_delay=0.019,
    tilt_stop=1.5,
)
