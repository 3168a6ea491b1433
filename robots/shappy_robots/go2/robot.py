"""The Unitree Go2 in simulation, with the gains and the torque limit that Unitree trains it with."""

from shappy_lab.scene import ActuatorCfg, ArticulationCfg

SDK_JOINTS = [f"{leg}_{joint}_joint" for leg in ("FR", "FL", "RR", "RL") for joint in ("hip", "thigh", "calf")]

GO2_CFG = ArticulationCfg(
    mjcf="shappy_robots:go2/go2.xml",
    init_state=ArticulationCfg.InitialStateCfg(
        joint_pos={".R_hip_joint": -0.1, ".L_hip_joint": 0.1, "F._thigh.*": 0.8, "R._thigh.*": 1.0, ".*_calf.*": -1.5}
    ),
    actuators={
        "legs": ActuatorCfg(
            stiffness=25.0,
            damping=0.5,
            effort_limit=23.5,
            passive_damping=0.0,
            target_margin=0.25,  # a knee that is flung past its stop wedges its foot against the hip's motor
        )
    },
    feet={f"{leg}_foot": leg for leg in ("FL", "FR", "RL", "RR")},
    controller="unitree",
)
