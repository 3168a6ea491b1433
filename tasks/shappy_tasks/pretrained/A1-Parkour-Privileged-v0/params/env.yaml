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
episode_length_s: 10.0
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
    mjcf: shappy_robots:a1/a1.xml
    init_state:
      class: shappy_lab.ArticulationCfg.InitialStateCfg
      pos: null
      joint_pos: {.R_hip_joint: -0.1, .L_hip_joint: 0.1, F._thigh.*: 0.8, R._thigh.*: 1.0, .*_calf.*: -1.5}
    actuators:
      legs:
        class: shappy_lab.ActuatorCfg
        joint_names_expr: [.*]
        stiffness: 20.0
        damping: 0.5
        effort_limit: 33.5
        velocity_limit: null
        saturation_effort: null
        rated_effort: null
        backlash: 0.0
        target_margin: null
        passive_damping: null
        armature: null
        friction: null
        encoder_offset: 0.0
    battery: null
    feet: .*_foot
    self_collisions: true
    soft_joint_pos_limit_factor: 0.9
    must_stand: true
    minor_colliders: []
    disabled_colliders: []
    controller: null
    visual_mjcf: null
  terrain:
    class: shappy_lab.TerrainGeneratorCfg
    sub_terrains:
      gaps:
        class: shappy_terrains.ParkourTrackCfg
        proportion: 0.4
        obstacles: [gap]
        num_obstacles: 2
        lane_width: 2.0
        approach: 1.5
        run_out: 0.2
        gap_width_range: [0.1, 1.0]
        gap_depth: 1.0
        landing_range: [0.8, 1.5]
        hurdle_lowest_range: [0.075, 0.75]
        hurdle_highest_range: [0.075, 0.75]
        hurdle_thickness_range: [0.1, 0.4]
        hurdle_spacing_range: [1.2, 2.2]
        step_height_range: [0.075, 0.75]
        step_length_range: [0.8, 1.5]
        num_stones: 3
        stone_length_range: [0.5, 0.2]
        stone_gap_range: [0.05, 0.35]
        bar_height_range: [0.42, 0.22]
        slit_width_range: [0.45, 0.27]
        opening_length: 0.3
        wall_height: 0.8
      step:
        class: shappy_terrains.ParkourTrackCfg
        proportion: 0.3
        obstacles: [step]
        num_obstacles: 2
        lane_width: 2.0
        approach: 1.5
        run_out: 0.2
        gap_width_range: [0.1, 1.0]
        gap_depth: 1.0
        landing_range: [0.8, 1.5]
        hurdle_lowest_range: [0.075, 0.75]
        hurdle_highest_range: [0.075, 0.75]
        hurdle_thickness_range: [0.1, 0.4]
        hurdle_spacing_range: [1.2, 2.2]
        step_height_range: [0.075, 0.75]
        step_length_range: [0.8, 1.5]
        num_stones: 3
        stone_length_range: [0.5, 0.2]
        stone_gap_range: [0.05, 0.35]
        bar_height_range: [0.42, 0.22]
        slit_width_range: [0.45, 0.27]
        opening_length: 0.3
        wall_height: 0.8
      hurdles:
        class: shappy_terrains.ParkourTrackCfg
        proportion: 0.12
        obstacles: [hurdle]
        num_obstacles: 2
        lane_width: 2.0
        approach: 1.5
        run_out: 0.2
        gap_width_range: [0.1, 1.0]
        gap_depth: 1.0
        landing_range: [0.8, 1.5]
        hurdle_lowest_range: [0.075, 0.75]
        hurdle_highest_range: [0.075, 0.75]
        hurdle_thickness_range: [0.1, 0.4]
        hurdle_spacing_range: [1.2, 2.2]
        step_height_range: [0.075, 0.75]
        step_length_range: [0.8, 1.5]
        num_stones: 3
        stone_length_range: [0.5, 0.2]
        stone_gap_range: [0.05, 0.35]
        bar_height_range: [0.42, 0.22]
        slit_width_range: [0.45, 0.27]
        opening_length: 0.3
        wall_height: 0.8
      stairs:
        class: shappy_terrains.StairFlightCfg
        proportion: 0.1
        step_height_range: [0.025, 0.25]
        step_width_range: [0.3, 0.3]
        num_steps_range: [5, 5]
        open_riser_share: 0.0
        approach_range: [1.0, 1.5]
        landing_range: [1.0, 1.5]
        lane_width: 2.0
        run_out: 0.2
        nosing_range: [0.0, 0.0]
      flat: {class: shappy_lab.FlatTerrainCfg, proportion: 0.08}
    only: []
    num_rows: 10
    num_cols: 45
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
      resolution: 0.05
      size: [1.7, 0.0]
    body_names: null
    prim_path: null
    offset: [0.45, 0.0]
  foot_scanner:
    class: shappy_lab.RayCasterCfg
    pattern_cfg:
      class: shappy_lab.RingPatternCfg
      radii: [0.06, 0.121]
      points_per_ring: 2
    body_names: FR_foot|FL_foot|RR_foot|RL_foot
    prim_path: null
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
        offset: 0.30235861589538704
      noise: null
      clip: [-0.9, 0.4]
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
    foot_forces:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.contact_force
      params:
        sensor_cfg: {class: shappy_lab.SceneEntityCfg, name: contact_forces, joint_names: null, body_names: 
            FR_foot|FL_foot|RR_foot|RL_foot, preserve_order: false}
      noise: null
      clip: [-194.6, 194.6]
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
    air_time:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.air_time
      params:
        sensor_cfg: {class: shappy_lab.SceneEntityCfg, name: contact_forces, joint_names: null, body_names: 
            FR_foot|FL_foot|RR_foot|RL_foot, preserve_order: false}
      noise: null
      clip: [0.0, 0.6575]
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
      clip: [-0.5, 0.4]
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
    foot_contacts:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.contact_state
      params:
        sensor_cfg: {class: shappy_lab.SceneEntityCfg, name: contact_forces, joint_names: null, body_names: 
            FR_foot|FL_foot|RR_foot|RL_foot, preserve_order: false}
      noise: null
      clip: null
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
commands:
  base_velocity:
    class: shappy_lab.LaneVelocityCommandCfg
    class_type: shappy_lab.LaneVelocityCommand
    resampling_time_range: [10.0, 10.0]
    debug_vis: false
    asset_name: robot
    ranges:
      class: shappy_lab.LaneVelocityCommandCfg.Ranges
      lin_vel_x: [0.0, 1.5]
      lin_vel_y: [0.0, 0.0]
      ang_vel_z: [-1.2, 1.2]
      heading: [-3.141592653589793, 3.141592653589793]
      lane_speed: [0.6, 1.3]
    rel_standing_envs: 0.0
    zero_axis_probability: 0.0
    dead_band: 0.0
    heading_command: false
    rel_heading_envs: 1.0
    heading_control_stiffness: 1.0
    lookahead: 1.2
    lane_gain: 2.0
    max_lane_yaw_rate: 1.2
rewards:
  track_lin_vel_xy_exp:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.track_lin_vel_xy_yaw_frame_exp
    params: {command_name: base_velocity, std: 0.6}
    weight: 1.2
    group: task
    uneven_scale: 1.0
    after_floor: false
  track_ang_vel_z_exp:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.track_ang_vel_z_exp
    params: {command_name: base_velocity, std: 0.55}
    weight: 0.8
    group: task
    uneven_scale: 1.0
    after_floor: false
  progress:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.progress
    params: {command_name: base_velocity, enough: 1.0, min_speed: 0.1}
    weight: 3.0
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
          FR_foot|FL_foot|RR_foot|RL_foot, preserve_order: false}
      threshold: 0.22934689882359433
      max_time: 0.22934689882359433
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
          FR_foot|FL_foot|RR_foot|RL_foot, preserve_order: false}
      height: 0.0432
      max_time: 0.59175
    weight: 0.8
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
    weight: -0.0003316703749257197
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
          FR_foot|FL_foot|RR_foot|RL_foot, preserve_order: false}
      asset_cfg: {class: shappy_lab.SceneEntityCfg, name: robot, joint_names: null, body_names: 
          FR_foot|FL_foot|RR_foot|RL_foot, preserve_order: false}
    weight: -0.07604562737642587
    group: style
    uneven_scale: 1.0
    after_floor: false
  impacts:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.contact_forces
    params:
      sensor_cfg: {class: shappy_lab.SceneEntityCfg, name: contact_forces, joint_names: null, body_names: 
          FR_foot|FL_foot|RR_foot|RL_foot, preserve_order: false}
      threshold: 136.22
    weight: -0.0005138746145940391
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
  lin_vel_z_l2:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.lin_vel_z_l2
    params: {}
    weight: -0.5787037037037037
    group: style
    uneven_scale: 0.0
    after_floor: false
  ang_vel_xy_l2:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.ang_vel_xy_l2
    params: {}
    weight: -0.05184
    group: style
    uneven_scale: 0.15
    after_floor: false
  flat_orientation_l2:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.flat_orientation_l2
    params: {}
    weight: -5.0
    group: style
    uneven_scale: 0.0
    after_floor: false
  base_height_l2:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.base_height_l2
    params: {target_height: 0.293}
    weight: -66.97959533607683
    group: style
    uneven_scale: 0.0
    after_floor: false
  undesired_contacts:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.undesired_contacts
    params:
      sensor_cfg: {class: shappy_lab.SceneEntityCfg, name: contact_forces, joint_names: null, body_names: 
          (?!(FR_foot|FL_foot|RR_foot|RL_foot)$).*, preserve_order: false}
      threshold: 3.892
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
        joint_names: [FR_hip_joint, FL_hip_joint, RR_hip_joint, RL_hip_joint]
        body_names: null
        preserve_order: false
    weight: -1.0
    group: style
    uneven_scale: 0.5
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
    params: {limit_angle: 1.4}
    time_out: false
  left_lane:
    class: shappy_lab.TerminationTermCfg
    func: shappy_lab.left_lane
    params: {}
    time_out: false
  stuck:
    class: shappy_lab.TerminationTermCfg
    func: shappy_lab.stuck_in_lane
    params: {distance: 0.0864, patience: 2.0}
    time_out: false
  hole:
    class: shappy_lab.TerminationTermCfg
    func: shappy_lab.fell_into_hole
    params: {depth: 0.25}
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
      asset_cfg: {class: shappy_lab.SceneEntityCfg, name: robot, joint_names: null, body_names: trunk, preserve_order: 
          false}
      com_range:
        x: [-0.026, 0.026]
        y: [-0.009, 0.009]
        z: [-0.009, 0.009]
    mode: startup
    interval_range_s: null
  friction:
    class: shappy_lab.EventTermCfg
    func: shappy_lab.randomize_rigid_body_material
    params:
      static_friction_range: [0.6, 1.5]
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
      damping_distribution_params: [0.8, 1.2]
      per_joint: false
    mode: reset
    interval_range_s: null
  reset_base:
    class: shappy_lab.EventTermCfg
    func: shappy_lab.reset_root_state_uniform
    params:
      pose_range:
        y: [-0.173, 0.173]
        z: [0.0, 0.017]
        yaw: [-0.2, 0.2]
        x: [-0.3, 0.6]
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
        x: [-0.394, 0.394]
        y: [-0.394, 0.394]
    mode: interval
    interval_range_s: [2.0, 6.0]
curriculum:
  terrain_levels:
    class: shappy_lab.CurriculumTermCfg
    func: shappy_lab.terrain_levels_by_pass_rate
    params: {open_above: 0.3, floor: 0.06}
  penalties:
    class: shappy_lab.CurriculumTermCfg
    func: shappy_lab.ramp_reward_group
    params: {group: style, start: 0.2, steps: 80%}
class: shappy_tasks.A1PrivilegedParkourCfg
