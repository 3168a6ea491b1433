<!--
Pupper v3 from primitives. Masses, inertias, joints and collision shapes are the figures of the Pupper v3 description
(github.com/Nate711/pupperv3-monorepo). Every link frame is parallel to the torso at zero joint angles. The shins and
the torso also collide with the ground, which they do not in upstream's training model.
-->
<mujoco model="pupper_v3">
  <compiler angle="radian"/>
  <default>
    <joint armature="0.0016" damping="0.01" frictionloss="0.125"/>
    <geom solimp="0.015 1 0.031" friction="0.8 0.02 0.01" group="1"/>
    <!-- Balls collide with the ground and with each other, shells only with the ground, and the rest with nothing. -->
    <default class="ball"><geom type="sphere" rgba="0.15 0.15 0.17 1"/></default>
    <default class="shell"><geom contype="0" conaffinity="2" rgba="0.95 0.62 0.15 1"/></default>
    <default class="look">
      <geom contype="0" conaffinity="0" group="2" rgba="0.15 0.15 0.17 1"/>
      <default class="motor"><geom type="cylinder" size="0.027"/></default>
      <default class="limb"><geom type="capsule" rgba="0.92 0.92 0.9 1"/></default>
    </default>
  </default>
  <worldbody>
    <body name="base_link" pos="0 0 0.17">
      <inertial pos="0.025 0 0.015" mass="1.506" fullinertia="2400e-6 8500e-6 8500e-6 0 -500e-6 0"/>
      <freejoint name="root"/>
      <geom name="torso" class="shell" type="box" size="0.129715 0.04507 0.06379" pos="0.02146 0 0.03345"/>
      <geom class="look" type="box" size="0.002 0.036 0.036" pos="0.151 0 0.05"/>
      <geom class="look" size="0.009" pos="0.15 0.017 0.058" rgba="0.5 0.85 1 1"/>
      <geom class="look" size="0.009" pos="0.15 -0.017 0.058" rgba="0.5 0.85 1 1"/>
      <geom class="limb" size="0.01" fromto="0.12 0.035 0.095 0.105 0.045 0.125"/>
      <geom class="limb" size="0.01" fromto="0.12 -0.035 0.095 0.105 -0.045 0.125"/>
      <body name="leg_front_r_1" pos="0.075 -0.0835 0">
        <inertial pos="0 0 0" mass="0.18" diaginertia="74e-6 48e-6 58e-6"/>
        <joint name="leg_front_r_1" axis="0 -1 0" range="-1.22 2.51"/>
        <geom class="motor" fromto="0 0.03 0 0 0.005 0"/>
        <body name="leg_front_r_2">
          <inertial pos="-0.05419 0 -0.0334" mass="0.186" fullinertia="77e-6 113e-6 67e-6 0 -25e-6 0"/>
          <joint name="leg_front_r_2" axis="-1 0 0" range="-0.42 3.14"/>
          <geom class="limb" size="0.015" fromto="0 0 0 -0.0685 0 -0.0494"/>
          <geom name="knee_front_r" class="ball" size="0.025" pos="-0.0685 0 -0.0494"/>
          <body name="leg_front_r_3" pos="-0.0685 0 -0.0494">
            <inertial pos="0.03866 -0.01833 -0.03585" mass="0.05" fullinertia="40.5e-6 77e-6 40.5e-6 0 35e-6 0"/>
            <joint name="leg_front_r_3" axis="0 -1 0" range="-2.79 0.71"/>
            <geom name="shin_front_r" class="shell" type="capsule" size="0.01" fromto="0 -0.018 0 0.06231 -0.018 -0.06216"/>
            <geom name="foot_front_r" class="ball" size="0.01995" pos="0.06231 -0.018 -0.06216"/>
          </body>
        </body>
      </body>
      <body name="leg_front_l_1" pos="0.075 0.0835 0">
        <inertial pos="0 0 0" mass="0.18" diaginertia="74e-6 48e-6 58e-6"/>
        <joint name="leg_front_l_1" axis="0 1 0" range="-2.51 1.22"/>
        <geom class="motor" fromto="0 -0.03 0 0 -0.005 0"/>
        <body name="leg_front_l_2">
          <inertial pos="-0.05419 0 -0.0334" mass="0.186" fullinertia="77e-6 113e-6 67e-6 0 -25e-6 0"/>
          <joint name="leg_front_l_2" axis="-1 0 0" range="-3.14 0.42"/>
          <geom class="limb" size="0.015" fromto="0 0 0 -0.0685 0 -0.0494"/>
          <geom name="knee_front_l" class="ball" size="0.025" pos="-0.0685 0 -0.0494"/>
          <body name="leg_front_l_3" pos="-0.0685 0 -0.0494">
            <inertial pos="0.03866 0.01833 -0.03585" mass="0.05" fullinertia="40.5e-6 77e-6 40.5e-6 0 35e-6 0"/>
            <joint name="leg_front_l_3" axis="0 1 0" range="-0.71 2.79"/>
            <geom name="shin_front_l" class="shell" type="capsule" size="0.01" fromto="0 0.018 0 0.06231 0.018 -0.06216"/>
            <geom name="foot_front_l" class="ball" size="0.01995" pos="0.06231 0.018 -0.06216"/>
          </body>
        </body>
      </body>
      <body name="leg_back_r_1" pos="-0.075 -0.0725 0">
        <inertial pos="0 0 0" mass="0.18" diaginertia="74e-6 48e-6 58e-6"/>
        <joint name="leg_back_r_1" axis="0 -1 0" range="-1.22 2.51"/>
        <geom class="motor" fromto="0 0.03 0 0 0.005 0"/>
        <body name="leg_back_r_2">
          <inertial pos="-0.05419 0 -0.0334" mass="0.186" fullinertia="77e-6 113e-6 67e-6 0 -25e-6 0"/>
          <joint name="leg_back_r_2" axis="-1 0 0" range="-0.42 3.14"/>
          <geom class="limb" size="0.015" fromto="0 0 0 -0.0685 0 -0.0494"/>
          <geom name="knee_back_r" class="ball" size="0.025" pos="-0.0685 0 -0.0494"/>
          <body name="leg_back_r_3" pos="-0.0685 0 -0.0494">
            <inertial pos="0.03866 -0.01833 -0.03585" mass="0.05" fullinertia="40.5e-6 77e-6 40.5e-6 0 35e-6 0"/>
            <joint name="leg_back_r_3" axis="0 -1 0" range="-2.79 0.71"/>
            <geom name="shin_back_r" class="shell" type="capsule" size="0.01" fromto="0 -0.018 0 0.06231 -0.018 -0.06216"/>
            <geom name="foot_back_r" class="ball" size="0.01995" pos="0.06231 -0.018 -0.06216"/>
          </body>
        </body>
      </body>
      <body name="leg_back_l_1" pos="-0.075 0.0725 0">
        <inertial pos="0 0 0" mass="0.18" diaginertia="74e-6 48e-6 58e-6"/>
        <joint name="leg_back_l_1" axis="0 1 0" range="-2.51 1.22"/>
        <geom class="motor" fromto="0 -0.03 0 0 -0.005 0"/>
        <body name="leg_back_l_2">
          <inertial pos="-0.05419 0 -0.0334" mass="0.186" fullinertia="77e-6 113e-6 67e-6 0 -25e-6 0"/>
          <joint name="leg_back_l_2" axis="-1 0 0" range="-3.14 0.42"/>
          <geom class="limb" size="0.015" fromto="0 0 0 -0.0685 0 -0.0494"/>
          <geom name="knee_back_l" class="ball" size="0.025" pos="-0.0685 0 -0.0494"/>
          <body name="leg_back_l_3" pos="-0.0685 0 -0.0494">
            <inertial pos="0.03866 0.01833 -0.03585" mass="0.05" fullinertia="40.5e-6 77e-6 40.5e-6 0 35e-6 0"/>
            <joint name="leg_back_l_3" axis="0 1 0" range="-0.71 2.79"/>
            <geom name="shin_back_l" class="shell" type="capsule" size="0.01" fromto="0 0.018 0 0.06231 0.018 -0.06216"/>
            <geom name="foot_back_l" class="ball" size="0.01995" pos="0.06231 0.018 -0.06216"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
