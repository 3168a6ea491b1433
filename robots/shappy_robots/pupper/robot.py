"""The Pupper v3 in simulation."""

from shappy_lab.scene import ActuatorCfg, ArticulationCfg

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
            # An assumption, not a measurement: half of what 24 V gives with 0.04 N·m/A behind a 10:1 gear.
            velocity_limit=30.0,
            rated_effort=1.0,
            target_margin=0.1,  # as the motor board does
        )
    },
    feet="foot_.*",
    minor_colliders=["shin_.*"],
    controller="pupper",
)
