<!--
Unitree A1 from primitives. Masses, inertias and joints are the figures of MuJoCo Menagerie's unitree_a1, with each
link's inertia taken along the link's own axes. The robot collides with the ground and not with itself.
-->
<mujoco model="a1">
  <compiler angle="radian"/>
  <default>
    <joint armature="0.01" frictionloss="0.2"/>
    <geom contype="0" conaffinity="2" group="1" rgba="0.55 0.57 0.6 1"/>
    <default class="look"><geom conaffinity="0" group="2" rgba="0.15 0.15 0.17 1"/></default>
  </default>
  <worldbody>
    <body name="trunk" pos="0 0 0.27">
      <inertial pos="0 0.0041 -0.0005" mass="4.713" diaginertia="0.01585 0.0378 0.04565"/>
      <freejoint name="root"/>
      <geom name="trunk_shell" type="box" size="0.125 0.098 0.058" rgba="0.2 0.21 0.24 1"/>
      <geom name="spine_shell" type="capsule" size="0.05" fromto="-0.19 0 0 0.226 0 0"/>
      <body name="FR_hip" pos="0.183 -0.047 0">
        <inertial pos="-0.0033 -0.0006 0" mass="0.696" diaginertia="0.00047 0.00081 0.00055"/>
        <joint name="FR_hip_joint" axis="1 0 0" range="-0.803 0.803"/>
        <geom class="look" type="cylinder" size="0.042" fromto="0 0.02 0 0 -0.07 0"/>
        <body name="FR_thigh" pos="0 -0.08505 0">
          <inertial pos="-0.0032 0.0223 -0.0273" mass="1.013" diaginertia="0.00556 0.00514 0.00134"/>
          <joint name="FR_thigh_joint" axis="0 1 0" range="-1.047 4.189"/>
          <geom name="FR_thigh_shell" type="capsule" size="0.015" fromto="0 0 0 0 0 -0.2"/>
          <body name="FR_calf" pos="0 0 -0.2">
            <inertial pos="0.0047 0 -0.132" mass="0.226" diaginertia="0.00339 0.0034 0.000035"/>
            <joint name="FR_calf_joint" axis="0 1 0" range="-2.697 -0.916"/>
            <geom name="FR_calf_shell" type="capsule" size="0.01" fromto="0 0 -0.03 0 0 -0.165"/>
            <geom name="FR_foot" size="0.02" pos="0 0 -0.2" rgba="0.1 0.1 0.1 1"/>
          </body>
        </body>
      </body>
      <body name="FL_hip" pos="0.183 0.047 0">
        <inertial pos="-0.0033 0.0006 0" mass="0.696" diaginertia="0.00047 0.00081 0.00055"/>
        <joint name="FL_hip_joint" axis="1 0 0" range="-0.803 0.803"/>
        <geom class="look" type="cylinder" size="0.042" fromto="0 -0.02 0 0 0.07 0"/>
        <body name="FL_thigh" pos="0 0.08505 0">
          <inertial pos="-0.0032 -0.0223 -0.0273" mass="1.013" diaginertia="0.00556 0.00514 0.00134"/>
          <joint name="FL_thigh_joint" axis="0 1 0" range="-1.047 4.189"/>
          <geom name="FL_thigh_shell" type="capsule" size="0.015" fromto="0 0 0 0 0 -0.2"/>
          <body name="FL_calf" pos="0 0 -0.2">
            <inertial pos="0.0047 0 -0.132" mass="0.226" diaginertia="0.00339 0.0034 0.000035"/>
            <joint name="FL_calf_joint" axis="0 1 0" range="-2.697 -0.916"/>
            <geom name="FL_calf_shell" type="capsule" size="0.01" fromto="0 0 -0.03 0 0 -0.165"/>
            <geom name="FL_foot" size="0.02" pos="0 0 -0.2" rgba="0.1 0.1 0.1 1"/>
          </body>
        </body>
      </body>
      <body name="RR_hip" pos="-0.183 -0.047 0">
        <inertial pos="0.0033 -0.0006 0" mass="0.696" diaginertia="0.00047 0.00081 0.00055"/>
        <joint name="RR_hip_joint" axis="1 0 0" range="-0.803 0.803"/>
        <geom class="look" type="cylinder" size="0.042" fromto="0 0.02 0 0 -0.07 0"/>
        <body name="RR_thigh" pos="0 -0.08505 0">
          <inertial pos="-0.0032 0.0223 -0.0273" mass="1.013" diaginertia="0.00556 0.00514 0.00134"/>
          <joint name="RR_thigh_joint" axis="0 1 0" range="-1.047 4.189"/>
          <geom name="RR_thigh_shell" type="capsule" size="0.015" fromto="0 0 0 0 0 -0.2"/>
          <body name="RR_calf" pos="0 0 -0.2">
            <inertial pos="0.0047 0 -0.132" mass="0.226" diaginertia="0.00339 0.0034 0.000035"/>
            <joint name="RR_calf_joint" axis="0 1 0" range="-2.697 -0.916"/>
            <geom name="RR_calf_shell" type="capsule" size="0.01" fromto="0 0 -0.03 0 0 -0.165"/>
            <geom name="RR_foot" size="0.02" pos="0 0 -0.2" rgba="0.1 0.1 0.1 1"/>
          </body>
        </body>
      </body>
      <body name="RL_hip" pos="-0.183 0.047 0">
        <inertial pos="0.0033 0.0006 0" mass="0.696" diaginertia="0.00047 0.00081 0.00055"/>
        <joint name="RL_hip_joint" axis="1 0 0" range="-0.803 0.803"/>
        <geom class="look" type="cylinder" size="0.042" fromto="0 -0.02 0 0 0.07 0"/>
        <body name="RL_thigh" pos="0 0.08505 0">
          <inertial pos="-0.0032 -0.0223 -0.0273" mass="1.013" diaginertia="0.00556 0.00514 0.00134"/>
          <joint name="RL_thigh_joint" axis="0 1 0" range="-1.047 4.189"/>
          <geom name="RL_thigh_shell" type="capsule" size="0.015" fromto="0 0 0 0 0 -0.2"/>
          <body name="RL_calf" pos="0 0 -0.2">
            <inertial pos="0.0047 0 -0.132" mass="0.226" diaginertia="0.00339 0.0034 0.000035"/>
            <joint name="RL_calf_joint" axis="0 1 0" range="-2.697 -0.916"/>
            <geom name="RL_calf_shell" type="capsule" size="0.01" fromto="0 0 -0.03 0 0 -0.165"/>
            <geom name="RL_foot" size="0.02" pos="0 0 -0.2" rgba="0.1 0.1 0.1 1"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
