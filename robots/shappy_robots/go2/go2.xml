<!--
Unitree Go2 from primitives. Masses, inertias and joints are the figures of MuJoCo Menagerie's unitree_go2, with each
link's inertia taken along the link's own axes. Its names are that model's, so that either can stand for the other.
The robot collides with the ground and not with itself.
-->
<mujoco model="go2">
  <compiler angle="radian"/>
  <default>
    <joint armature="0.01" frictionloss="0.2"/>
    <geom contype="0" conaffinity="2" group="1" rgba="0.72 0.74 0.78 1"/>
    <default class="look"><geom conaffinity="0" group="2" rgba="0.45 0.47 0.52 1"/></default>
  </default>
  <worldbody>
    <body name="base" pos="0 0 0.33">
      <inertial pos="0.0211 0 -0.0054" mass="6.921" diaginertia="0.0245 0.0981 0.107"/>
      <freejoint name="root"/>
      <geom name="trunk_shell" type="capsule" size="0.057" fromto="-0.185 0 0 0.278 0 0"/>
      <geom name="chin_shell" size="0.047" pos="0.293 0 -0.06"/>
      <body name="FL_hip" pos="0.1934 0.0465 0">
        <inertial pos="-0.0054 0.00194 -0.0001" mass="0.678" diaginertia="0.00048 0.000884 0.000596"/>
        <joint name="FL_hip_joint" axis="1 0 0" range="-1.0472 1.0472"/>
        <geom class="look" type="cylinder" size="0.046" fromto="0 0.06 0 0 0.1 0"/>
        <body name="FL_thigh" pos="0 0.0955 0">
          <inertial pos="-0.0037 -0.0223 -0.0327" mass="1.152" diaginertia="0.00584 0.0058 0.00103"/>
          <joint name="FL_thigh_joint" axis="0 1 0" range="-1.5708 3.4907"/>
          <geom name="FL_thigh_shell" type="capsule" size="0.018" fromto="0 0 0 0 0 -0.205"/>
          <body name="FL_calf" pos="0 0 -0.213">
            <inertial pos="0.0063 0 -0.1414" mass="0.2414" diaginertia="0.00146 0.00149 0.000054"/>
            <joint name="FL_calf_joint" axis="0 1 0" range="-2.7227 -0.83776"/>
            <geom name="FL_calf_shell" type="capsule" size="0.013" fromto="0.01 0 -0.01 0.022 0 -0.168"/>
            <geom name="FL" size="0.022" pos="-0.002 0 -0.213" rgba="0.1 0.1 0.1 1"/>
          </body>
        </body>
      </body>
      <body name="FR_hip" pos="0.1934 -0.0465 0">
        <inertial pos="-0.0054 -0.00194 -0.0001" mass="0.678" diaginertia="0.00048 0.000884 0.000596"/>
        <joint name="FR_hip_joint" axis="1 0 0" range="-1.0472 1.0472"/>
        <geom class="look" type="cylinder" size="0.046" fromto="0 -0.06 0 0 -0.1 0"/>
        <body name="FR_thigh" pos="0 -0.0955 0">
          <inertial pos="-0.0037 0.0223 -0.0327" mass="1.152" diaginertia="0.00584 0.0058 0.00103"/>
          <joint name="FR_thigh_joint" axis="0 1 0" range="-1.5708 3.4907"/>
          <geom name="FR_thigh_shell" type="capsule" size="0.018" fromto="0 0 0 0 0 -0.205"/>
          <body name="FR_calf" pos="0 0 -0.213">
            <inertial pos="0.0063 0 -0.1414" mass="0.2414" diaginertia="0.00146 0.00149 0.000054"/>
            <joint name="FR_calf_joint" axis="0 1 0" range="-2.7227 -0.83776"/>
            <geom name="FR_calf_shell" type="capsule" size="0.013" fromto="0.01 0 -0.01 0.022 0 -0.168"/>
            <geom name="FR" size="0.022" pos="-0.002 0 -0.213" rgba="0.1 0.1 0.1 1"/>
          </body>
        </body>
      </body>
      <body name="RL_hip" pos="-0.1934 0.0465 0">
        <inertial pos="0.0054 0.00194 -0.0001" mass="0.678" diaginertia="0.00048 0.000884 0.000596"/>
        <joint name="RL_hip_joint" axis="1 0 0" range="-1.0472 1.0472"/>
        <geom class="look" type="cylinder" size="0.046" fromto="0 0.06 0 0 0.1 0"/>
        <body name="RL_thigh" pos="0 0.0955 0">
          <inertial pos="-0.0037 -0.0223 -0.0327" mass="1.152" diaginertia="0.00584 0.0058 0.00103"/>
          <joint name="RL_thigh_joint" axis="0 1 0" range="-0.5236 4.5379"/>
          <geom name="RL_thigh_shell" type="capsule" size="0.018" fromto="0 0 0 0 0 -0.205"/>
          <body name="RL_calf" pos="0 0 -0.213">
            <inertial pos="0.0063 0 -0.1414" mass="0.2414" diaginertia="0.00146 0.00149 0.000054"/>
            <joint name="RL_calf_joint" axis="0 1 0" range="-2.7227 -0.83776"/>
            <geom name="RL_calf_shell" type="capsule" size="0.013" fromto="0.01 0 -0.01 0.022 0 -0.168"/>
            <geom name="RL" size="0.022" pos="-0.002 0 -0.213" rgba="0.1 0.1 0.1 1"/>
          </body>
        </body>
      </body>
      <body name="RR_hip" pos="-0.1934 -0.0465 0">
        <inertial pos="0.0054 -0.00194 -0.0001" mass="0.678" diaginertia="0.00048 0.000884 0.000596"/>
        <joint name="RR_hip_joint" axis="1 0 0" range="-1.0472 1.0472"/>
        <geom class="look" type="cylinder" size="0.046" fromto="0 -0.06 0 0 -0.1 0"/>
        <body name="RR_thigh" pos="0 -0.0955 0">
          <inertial pos="-0.0037 0.0223 -0.0327" mass="1.152" diaginertia="0.00584 0.0058 0.00103"/>
          <joint name="RR_thigh_joint" axis="0 1 0" range="-0.5236 4.5379"/>
          <geom name="RR_thigh_shell" type="capsule" size="0.018" fromto="0 0 0 0 0 -0.205"/>
          <body name="RR_calf" pos="0 0 -0.213">
            <inertial pos="0.0063 0 -0.1414" mass="0.2414" diaginertia="0.00146 0.00149 0.000054"/>
            <joint name="RR_calf_joint" axis="0 1 0" range="-2.7227 -0.83776"/>
            <geom name="RR_calf_shell" type="capsule" size="0.013" fromto="0.01 0 -0.01 0.022 0 -0.168"/>
            <geom name="RR" size="0.022" pos="-0.002 0 -0.213" rgba="0.1 0.1 0.1 1"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
