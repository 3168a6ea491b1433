seed: 0
sim:
  class: shappy_lab.SimulationCfg
  dt: 0.005
  gravity: [0.0, 0.0, -9.81]
  device: auto
  backend: auto
  num_threads: null
  compile: null
  graphs: true
  integrator: euler
  iterations: 4
  ls_iterations: 8
  impratio: 10.0
  nconmax: 128
  njmax: 256
  arena_kb: 4096
decimation: 4
episode_length_s: 16.0
is_finite_horizon: false
only_positive_rewards: false
action_limit: 6.0
compute_final_obs: false
budget_steps: 72000
scene:
  class: shappy_lab.InteractiveSceneCfg
  num_envs: 384
  robot:
    class: shappy_lab.ArticulationCfg
    mjcf: shappy_robots:go2/go2.xml
    init_state:
      class: shappy_lab.ArticulationCfg.InitialStateCfg
      pos: null
      joint_pos: {.R_hip_joint: -0.1, .L_hip_joint: 0.1, F._thigh.*: 0.8, R._thigh.*: 1.0, .*_calf.*: -1.5}
    actuators:
      legs:
        class: shappy_lab.ActuatorCfg
        joint_names_expr: [.*]
        stiffness: 25.0
        damping: 0.5
        effort_limit: 23.5
        velocity_limit: null
        saturation_effort: null
        rated_effort: null
        backlash: 0.0
        target_margin: null
        passive_damping: 0.0
        armature: null
        friction: null
        encoder_offset: 0.0
    battery: null
    feet: {FL_foot: FL, FR_foot: FR, RL_foot: RL, RR_foot: RR}
    self_collisions: true
    soft_joint_pos_limit_factor: 0.9
    must_stand: true
    minor_colliders: []
    disabled_colliders: []
    controller: unitree
    visual_mjcf: null
  terrain:
    class: shappy_lab.TerrainGeneratorCfg
    sub_terrains:
      stairs:
        class: shappy_terrains.StairFlightCfg
        proportion: 0.62
        step_height_range: [0.02, 0.25]
        step_width_range: [0.25, 0.33]
        num_steps_range: [3, 5]
        approach_range: [0.555, 0.924]
        landing_range: [0.647, 0.924]
        lane_width: 2.0339
        run_out: 0.27735
        nosing_range: [0.0, 0.0]
      rubble:
        class: shappy_terrains.RubbleCfg
        proportion: 0.08
        height_range: [0.01, 0.18]
        num_slabs: 5
        spacing: 0.55
        lane_width: 2.0
      flat: {class: shappy_lab.FlatTerrainCfg, proportion: 0.3}
    num_rows: 24
    num_cols: 40
    difficulty: even
    scale: 1.0
    max_init_terrain_level: 0
    seed: null
    friction: 1.0
    solref: [0.02, 1.0]
    solimp: [0.9, 0.95, 0.001]
  contact_forces: {class: shappy_lab.ContactSensorCfg, body_names: .*, force_threshold: 1.0, history_length: 0, 
      track_air_time: true}
  height_scanner:
    class: shappy_lab.RayCasterCfg
    pattern_cfg:
      class: shappy_lab.GridPatternCfg
      resolution: 0.06471500000000001
      size: [1.2943, 0.0]
    body_names: null
    offset: [0.14792, 0.0]
  foot_scanner:
    class: shappy_lab.RayCasterCfg
    pattern_cfg:
      class: shappy_lab.RingPatternCfg
      radii: [0.065, 0.129]
      points_per_ring: 2
    body_names: FL_foot|FR_foot|RL_foot|RR_foot
    offset: [0.0, 0.0]
actions:
  joint_pos:
    class: shappy_lab.JointPositionActionCfg
    class_type: shappy_lab.JointPositionAction
    asset_name: robot
    joint_names: .*
    preserve_order: false
    scale: 0.5
    use_default_offset: true
    offset: 0.0
    clip: null
    delay_range_s: [0.0, 0.02]
observations:
  policy:
    class: shappy_lab.ObservationGroupCfg
    enable_corruption: true
    concatenate_terms: true
    history_length: 6
    history_layout: by_term
    base_ang_vel:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.base_ang_vel
      params: {}
      noise: {class: shappy_lab.UniformNoiseCfg, n_min: -0.15, n_max: 0.15}
      clip: null
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
    projected_gravity:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.projected_gravity
      params: {}
      noise: {class: shappy_lab.UniformNoiseCfg, n_min: -0.04, n_max: 0.04}
      clip: null
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
    velocity_commands:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.generated_commands
      params: {command_name: base_velocity}
      noise: null
      clip: null
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
    joint_pos_rel:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.joint_pos_rel
      params: {}
      noise: {class: shappy_lab.UniformNoiseCfg, n_min: -0.01, n_max: 0.01}
      clip: null
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
    joint_vel_rel:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.joint_vel_rel
      params: {}
      noise: {class: shappy_lab.UniformNoiseCfg, n_min: -1.0, n_max: 1.0}
      clip: null
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
    last_action:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.last_action
      params: {}
      noise: null
      clip: null
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
  critic:
    class: shappy_lab.ObservationGroupCfg
    enable_corruption: false
    concatenate_terms: true
    history_length: null
    history_layout: by_term
    base_ang_vel:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.base_ang_vel
      params: {}
      noise: {class: shappy_lab.UniformNoiseCfg, n_min: -0.15, n_max: 0.15}
      clip: null
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
    projected_gravity:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.projected_gravity
      params: {}
      noise: {class: shappy_lab.UniformNoiseCfg, n_min: -0.04, n_max: 0.04}
      clip: null
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
    velocity_commands:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.generated_commands
      params: {command_name: base_velocity}
      noise: null
      clip: null
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
    joint_pos_rel:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.joint_pos_rel
      params: {}
      noise: {class: shappy_lab.UniformNoiseCfg, n_min: -0.01, n_max: 0.01}
      clip: null
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
    joint_vel_rel:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.joint_vel_rel
      params: {}
      noise: {class: shappy_lab.UniformNoiseCfg, n_min: -1.0, n_max: 1.0}
      clip: null
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
    last_action:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.last_action
      params: {}
      noise: null
      clip: null
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
    heights:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.height_scan
      params:
        sensor_cfg: {class: shappy_lab.SceneEntityCfg, name: height_scanner, joint_names: null, body_names: null, 
            preserve_order: false}
        offset: 0.32350256937450017
      noise: null
      clip: null
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
    foot_forces:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.contact_force
      params:
        sensor_cfg: {class: shappy_lab.SceneEntityCfg, name: contact_forces, joint_names: null, body_names: 
            FL_foot|FR_foot|RL_foot|RR_foot, preserve_order: false}
      noise: null
      clip: [-237.6, 237.6]
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
    air_time:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.air_time
      params:
        sensor_cfg: {class: shappy_lab.SceneEntityCfg, name: contact_forces, joint_names: null, body_names: 
            FL_foot|FR_foot|RL_foot|RR_foot, preserve_order: false}
      noise: null
      clip: [0.0, 0.68]
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
    physics:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.physical_parameters
      params: {}
      noise: null
      clip: null
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
    delay:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.action_delay
      params: {action_name: joint_pos}
      noise: null
      clip: null
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
    tile:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.tile_parameters
      params: {}
      noise: null
      clip: null
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
    lane:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.lane_pose
      params: {}
      noise: null
      clip: null
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
  estimates:
    class: shappy_lab.ObservationGroupCfg
    enable_corruption: false
    concatenate_terms: true
    history_length: null
    history_layout: by_term
    base_lin_vel:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.base_lin_vel
      params: {}
      noise: null
      clip: null
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
    foot_heights:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.height_scan
      params:
        sensor_cfg: {class: shappy_lab.SceneEntityCfg, name: foot_scanner, joint_names: null, body_names: null, 
            preserve_order: false}
        offset: 0.0
      noise: null
      clip: null
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
    foot_contacts:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.contact_state
      params:
        sensor_cfg: {class: shappy_lab.SceneEntityCfg, name: contact_forces, joint_names: null, body_names: 
            FL_foot|FR_foot|RL_foot|RR_foot, preserve_order: false}
      noise: null
      clip: null
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
commands:
  base_velocity:
    class: shappy_lab.OperatorVelocityCommandCfg
    class_type: shappy_lab.OperatorVelocityCommand
    resampling_time_range: [1.088, 3.808]
    debug_vis: false
    asset_name: robot
    ranges:
      class: shappy_lab.LaneVelocityCommandCfg.Ranges
      lin_vel_x: [-1.02, 1.02]
      lin_vel_y: [-0.6, 0.6]
      ang_vel_z: [-2.2, 2.2]
      heading: [-3.141592653589793, 3.141592653589793]
      lane_speed: [0.476, 1.02]
    rel_standing_envs: 0.1
    zero_axis_probability: 0.35
    dead_band: 0.0
    heading_command: false
    rel_heading_envs: 1.0
    heading_control_stiffness: 1.0
    lookahead: 0.9245
    lane_gain: 2.0
    max_lane_yaw_rate: 1.0
    manoeuvres: {release: 0.15, back_off: 0.05}
    manoeuvres_by_kind: {}
    phase_in: [15%, 30%]
    rel_creeping: 0.2
    creeping_speed: [0.163, 0.408]
    back_off_speed: [0.15, 0.45]
    turn_rate: [0.6, 1.5]
    rel_unsteered_envs: 0.2
    rel_slanted_envs: 0.25
    max_slant: 0.65
    turn_first_above: 1.0
rewards:
  track_lin_vel_xy_exp:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.track_lin_vel_xy_yaw_frame_exp
    params: {command_name: base_velocity, std: 0.35}
    weight: 2.6
    group: task
    uneven_scale: 1.0
    after_floor: false
  track_ang_vel_z_exp:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.track_ang_vel_z_exp
    params: {command_name: base_velocity, std: 0.6}
    weight: 1.8
    group: task
    uneven_scale: 1.0
    after_floor: false
  progress:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.progress
    params: {command_name: base_velocity, enough: 0.85, min_speed: 0.1}
    weight: 2.6
    group: task
    uneven_scale: 1.0
    after_floor: false
  turning_progress:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.turning_progress
    params: {command_name: base_velocity}
    weight: 1.0
    group: task
    uneven_scale: 1.0
    after_floor: false
  failure:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.is_terminated
    params: {}
    weight: -100.0
    group: task
    uneven_scale: 1.0
    after_floor: false
  feet_air_time:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.feet_air_time
    params:
      command_name: base_velocity
      sensor_cfg: {class: shappy_lab.SceneEntityCfg, name: contact_forces, joint_names: null, body_names: 
          FL_foot|FR_foot|RL_foot|RR_foot, preserve_order: false}
      threshold: 0.23323807579381206
      max_time: 0.23323807579381206
    weight: 3.0
    group: task
    uneven_scale: 1.0
    after_floor: false
  trot:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.trot
    params:
      command_name: base_velocity
      sensor_cfg: {class: shappy_lab.SceneEntityCfg, name: contact_forces, joint_names: null, body_names: 
          FL_foot|FR_foot|RL_foot|RR_foot, preserve_order: false}
      height: 0.06471500000000001
      max_time: 0.6120000000000001
    weight: 2.5
    group: task
    uneven_scale: 1.0
    after_floor: false
  action_rate_l2:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.action_rate_l2
    params: {}
    weight: -0.04
    group: style
    uneven_scale: 1.0
    after_floor: false
  dof_torques_l2:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.joint_torques_l2
    params: {}
    weight: -0.0003886322678055631
    group: style
    uneven_scale: 1.0
    after_floor: false
  dof_acc_l2:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.joint_acc_l2
    params: {}
    weight: -2.5e-07
    group: style
    uneven_scale: 1.0
    after_floor: false
  dof_pos_limits:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.joint_pos_limits
    params: {}
    weight: -2.0
    group: style
    uneven_scale: 1.0
    after_floor: false
  feet_slide:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.feet_slide
    params:
      sensor_cfg: {class: shappy_lab.SceneEntityCfg, name: contact_forces, joint_names: null, body_names: 
          FL_foot|FR_foot|RL_foot|RR_foot, preserve_order: false}
      asset_cfg: {class: shappy_lab.SceneEntityCfg, name: robot, joint_names: null, body_names: 
          FL_foot|FR_foot|RL_foot|RR_foot, preserve_order: false}
    weight: -0.07352941176470588
    group: style
    uneven_scale: 1.0
    after_floor: false
  impacts:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.contact_forces
    params:
      sensor_cfg: {class: shappy_lab.SceneEntityCfg, name: contact_forces, joint_names: null, body_names: 
          FL_foot|FR_foot|RL_foot|RR_foot, preserve_order: false}
      threshold: 166.32
    weight: -0.0008417508417508418
    group: style
    uneven_scale: 1.0
    after_floor: false
  heading:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.heading_error_l1
    params: {command_name: base_velocity}
    weight: -1.5
    group: style
    uneven_scale: 1.0
    after_floor: false
  velocity_error:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.lin_vel_xy_error_l2
    params: {command_name: base_velocity}
    weight: -6.0
    group: style
    uneven_scale: 0.0
    after_floor: false
  lin_vel_z_l2:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.lin_vel_z_l2
    params: {}
    weight: -0.5408328826392644
    group: style
    uneven_scale: 0.15
    after_floor: false
  ang_vel_xy_l2:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.ang_vel_xy_l2
    params: {}
    weight: -0.05547
    group: style
    uneven_scale: 0.15
    after_floor: false
  flat_orientation_l2:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.flat_orientation_l2
    params: {}
    weight: -5.0
    group: style
    uneven_scale: 0.15
    after_floor: false
  base_height_l2:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.base_height_l2
    params: {target_height: 0.314}
    weight: -58.50004138877929
    group: style
    uneven_scale: 0.3
    after_floor: false
  undesired_contacts:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.undesired_contacts
    params:
      sensor_cfg: {class: shappy_lab.SceneEntityCfg, name: contact_forces, joint_names: null, body_names: 
          (?!(FL_foot|FR_foot|RL_foot|RR_foot)$).*, preserve_order: false}
      threshold: 4.752
    weight: -1.5
    group: style
    uneven_scale: 0.4
    after_floor: false
  abduction:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.joint_deviation_l2
    params:
      asset_cfg:
        class: shappy_lab.SceneEntityCfg
        name: robot
        joint_names: [FL_hip_joint, FR_hip_joint, RL_hip_joint, RR_hip_joint]
        body_names: null
        preserve_order: false
    weight: -1.0
    group: style
    uneven_scale: 0.5
    after_floor: false
  stand_still:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.stand_still_joint_deviation_l1
    params: {command_name: base_velocity}
    weight: -0.3
    group: standing
    uneven_scale: 0.0
    after_floor: false
  steps_at_rest:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.steps_at_rest
    params:
      command_name: base_velocity
      sensor_cfg: {class: shappy_lab.SceneEntityCfg, name: contact_forces, joint_names: null, body_names: 
          FL_foot|FR_foot|RL_foot|RR_foot, preserve_order: false}
    weight: -0.6
    group: standing
    uneven_scale: 1.0
    after_floor: false
  speed_at_rest:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.base_speed_at_rest
    params: {command_name: base_velocity}
    weight: -2.941176470588235
    group: standing
    uneven_scale: 1.0
    after_floor: false
  joint_vel_at_rest:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.joint_vel_at_rest_l1
    params: {command_name: base_velocity}
    weight: -0.03
    group: standing
    uneven_scale: 1.0
    after_floor: false
terminations:
  time_out:
    class: shappy_lab.TerminationTermCfg
    func: shappy_lab.time_out
    params: {}
    time_out: true
  crossed:
    class: shappy_lab.TerminationTermCfg
    func: shappy_lab.tile_crossed
    params: {}
    time_out: true
  fell:
    class: shappy_lab.TerminationTermCfg
    func: shappy_lab.bad_orientation
    params: {limit_angle: 1.2}
    time_out: false
  left_lane:
    class: shappy_lab.TerminationTermCfg
    func: shappy_lab.left_lane
    params: {}
    time_out: false
  stuck:
    class: shappy_lab.TerminationTermCfg
    func: shappy_lab.stuck_in_lane
    params: {distance: 0.09245, patience: 3.2640000000000002}
    time_out: false
constraints: null
events:
  mass:
    class: shappy_lab.EventTermCfg
    func: shappy_lab.randomize_rigid_body_mass
    params:
      mass_distribution_params: [0.9, 1.2]
      operation: scale
    mode: startup
    interval_range_s: null
  centre_of_mass:
    class: shappy_lab.EventTermCfg
    func: shappy_lab.randomize_rigid_body_com
    params:
      asset_cfg: {class: shappy_lab.SceneEntityCfg, name: robot, joint_names: null, body_names: base, preserve_order: 
          false}
      com_range:
        x: [-0.028, 0.028]
        y: [-0.009, 0.009]
        z: [-0.009, 0.009]
    mode: startup
    interval_range_s: null
  friction:
    class: shappy_lab.EventTermCfg
    func: shappy_lab.randomize_rigid_body_material
    params:
      static_friction_range: [0.5, 1.4]
    mode: reset
    interval_range_s: null
  contact_stiffness:
    class: shappy_lab.EventTermCfg
    func: shappy_lab.randomize_contact_stiffness
    params:
      hard: [0.01, 0.9, 0.95, 0.001]
      soft: [0.02, 0.4575, 0.975, 0.016]
    mode: reset
    interval_range_s: null
  gains:
    class: shappy_lab.EventTermCfg
    func: shappy_lab.randomize_actuator_gains
    params:
      stiffness_distribution_params: [0.85, 1.15]
      damping_distribution_params: [0.6, 5.2]
      per_joint: false
    mode: reset
    interval_range_s: null
  reset_base:
    class: shappy_lab.EventTermCfg
    func: shappy_lab.reset_root_state_uniform
    params:
      pose_range:
        y: [-0.185, 0.185]
        z: [0.0, 0.018]
        yaw: [-0.2, 0.2]
      velocity_range: {}
    mode: reset
    interval_range_s: null
  reset_joints:
    class: shappy_lab.EventTermCfg
    func: shappy_lab.reset_joints_by_offset
    params:
      position_range: [-0.1, 0.1]
      velocity_range: [0.0, 0.0]
    mode: reset
    interval_range_s: null
  push:
    class: shappy_lab.EventTermCfg
    func: shappy_lab.push_by_setting_velocity
    params:
      velocity_range:
        x: [-0.408, 0.408]
        y: [-0.408, 0.408]
    mode: interval
    interval_range_s: [1.36, 5.44]
curriculum:
  terrain_levels:
    class: shappy_lab.CurriculumTermCfg
    func: shappy_lab.terrain_levels_by_pass_rate
    params: {open_above: 0.3, floor: 0.06}
  penalties:
    class: shappy_lab.CurriculumTermCfg
    func: shappy_lab.ramp_reward_group
    params: {group: style, start: 0.3, steps: 35%}
  standing_penalties:
    class: shappy_lab.CurriculumTermCfg
    func: shappy_lab.ramp_reward_group
    params: {group: standing, after: 15%, steps: 25%}
class: shappy_lab.ManagerBasedRLEnvCfg
