"""Unitree A1, with legged_gym's gains and standing pose."""

from shappy_lab.scene import ActuatorCfg, ArticulationCfg

A1_CFG = ArticulationCfg(
    mjcf="shappy_robots:a1/a1.xml",
    init_state=ArticulationCfg.InitialStateCfg(
        joint_pos={".R_hip_joint": -0.1, ".L_hip_joint": 0.1, "F._thigh.*": 0.8, "R._thigh.*": 1.0, ".*_calf.*": -1.5}
    ),
    actuators={"legs": ActuatorCfg(stiffness=20.0, damping=0.5, effort_limit=33.5)},
    feet=".*_foot",
)
