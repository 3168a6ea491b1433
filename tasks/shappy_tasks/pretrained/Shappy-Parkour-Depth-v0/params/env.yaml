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
  nconmax: 64
  njmax: 160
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
    mjcf: shappy_robots:pupper/pupper_v3.xml
    init_state:
      class: shappy_lab.ArticulationCfg.InitialStateCfg
      pos: [0.0, 0.0, 0.165]
      joint_pos: {leg_front_r_1: 0.26, leg_front_r_2: 0.0, leg_front_r_3: -0.52, leg_front_l_1: -0.26, leg_front_l_2: 
          0.0, leg_front_l_3: 0.52, leg_back_r_1: 0.26, leg_back_r_2: 0.0, leg_back_r_3: -0.52, leg_back_l_1: -0.26, 
          leg_back_l_2: 0.0, leg_back_l_3: 0.52}
    actuators:
      legs:
        class: shappy_lab.ActuatorCfg
        joint_names_expr: [.*]
        stiffness: 5.0
        damping: 0.25
        effort_limit: 3.0
        velocity_limit: 30.0
        saturation_effort: 4.5
        rated_effort: 1.0
        backlash: 0.0
        target_margin: 0.1
        passive_damping: null
        armature: null
        friction: null
        encoder_offset: 0.0
    battery: null
    feet: foot_.*
    self_collisions: true
    soft_joint_pos_limit_factor: 0.9
    must_stand: true
    minor_colliders: [shin_.*]
    disabled_colliders: []
    controller: pupper
    visual_mjcf: null
  terrain:
    class: shappy_lab.TerrainGeneratorCfg
    sub_terrains:
      gaps:
        class: shappy_terrains.ParkourTrackCfg
        proportion: 0.34
        obstacles: [gap]
        num_obstacles: 2
        lane_width: 0.8
        approach: 0.5
        run_out: 0.05
        gap_width_range: [0.02, 0.25]
        gap_depth: 0.4
        landing_range: [0.35, 0.6]
        hurdle_lowest_range: [0.01, 0.1]
        hurdle_highest_range: [0.015, 0.12]
        hurdle_thickness_range: [0.04, 0.08]
        hurdle_spacing_range: [0.4, 0.6]
        step_height_range: [0.015, 0.15]
        step_length_range: [0.3, 0.5]
        num_stones: 3
        stone_length_range: [0.2, 0.11]
        stone_gap_range: [0.02, 0.155]
        bar_height_range: [0.29, 0.182]
        slit_width_range: [0.38, 0.2]
        opening_length: 0.1
        wall_height: 0.4
      stones:
        class: shappy_terrains.ParkourTrackCfg
        proportion: 0.16
        obstacles: [stones]
        num_obstacles: 1
        lane_width: 0.8
        approach: 0.5
        run_out: 0.05
        gap_width_range: [0.02, 0.25]
        gap_depth: 0.4
        landing_range: [0.35, 0.6]
        hurdle_lowest_range: [0.01, 0.1]
        hurdle_highest_range: [0.015, 0.12]
        hurdle_thickness_range: [0.04, 0.08]
        hurdle_spacing_range: [0.4, 0.6]
        step_height_range: [0.015, 0.15]
        step_length_range: [0.3, 0.5]
        num_stones: 3
        stone_length_range: [0.2, 0.11]
        stone_gap_range: [0.02, 0.155]
        bar_height_range: [0.29, 0.182]
        slit_width_range: [0.38, 0.2]
        opening_length: 0.1
        wall_height: 0.4
      step:
        class: shappy_terrains.ParkourTrackCfg
        proportion: 0.13
        obstacles: [step]
        num_obstacles: 2
        lane_width: 0.8
        approach: 0.5
        run_out: 0.05
        gap_width_range: [0.02, 0.25]
        gap_depth: 0.4
        landing_range: [0.35, 0.6]
        hurdle_lowest_range: [0.01, 0.1]
        hurdle_highest_range: [0.015, 0.12]
        hurdle_thickness_range: [0.04, 0.08]
        hurdle_spacing_range: [0.4, 0.6]
        step_height_range: [0.015, 0.15]
        step_length_range: [0.3, 0.5]
        num_stones: 3
        stone_length_range: [0.2, 0.11]
        stone_gap_range: [0.02, 0.155]
        bar_height_range: [0.29, 0.182]
        slit_width_range: [0.38, 0.2]
        opening_length: 0.1
        wall_height: 0.4
      hurdles:
        class: shappy_terrains.ParkourTrackCfg
        proportion: 0.07
        obstacles: [hurdle]
        num_obstacles: 2
        lane_width: 0.8
        approach: 0.5
        run_out: 0.05
        gap_width_range: [0.02, 0.25]
        gap_depth: 0.4
        landing_range: [0.35, 0.6]
        hurdle_lowest_range: [0.01, 0.1]
        hurdle_highest_range: [0.015, 0.12]
        hurdle_thickness_range: [0.04, 0.08]
        hurdle_spacing_range: [0.4, 0.6]
        step_height_range: [0.015, 0.15]
        step_length_range: [0.3, 0.5]
        num_stones: 3
        stone_length_range: [0.2, 0.11]
        stone_gap_range: [0.02, 0.155]
        bar_height_range: [0.29, 0.182]
        slit_width_range: [0.38, 0.2]
        opening_length: 0.1
        wall_height: 0.4
      stairs:
        class: shappy_terrains.StairFlightCfg
        proportion: 0.08
        step_height_range: [0.01, 0.1]
        step_width_range: [0.08, 0.08]
        num_steps_range: [5, 5]
        open_riser_share: 0.0
        approach_range: [0.35, 0.55]
        landing_range: [0.4, 0.4]
        lane_width: 0.8
        run_out: 0.15
        nosing_range: [0.0, 0.0]
      bar:
        class: shappy_terrains.ParkourTrackCfg
        proportion: 0.08
        obstacles: [bar]
        num_obstacles: 2
        lane_width: 0.8
        approach: 0.5
        run_out: 0.05
        gap_width_range: [0.02, 0.25]
        gap_depth: 0.4
        landing_range: [0.35, 0.6]
        hurdle_lowest_range: [0.01, 0.1]
        hurdle_highest_range: [0.015, 0.12]
        hurdle_thickness_range: [0.04, 0.08]
        hurdle_spacing_range: [0.4, 0.6]
        step_height_range: [0.015, 0.15]
        step_length_range: [0.3, 0.5]
        num_stones: 3
        stone_length_range: [0.2, 0.11]
        stone_gap_range: [0.02, 0.155]
        bar_height_range: [0.29, 0.182]
        slit_width_range: [0.38, 0.2]
        opening_length: 0.1
        wall_height: 0.4
      slit:
        class: shappy_terrains.ParkourTrackCfg
        proportion: 0.08
        obstacles: [slit]
        num_obstacles: 2
        lane_width: 0.8
        approach: 0.5
        run_out: 0.05
        gap_width_range: [0.02, 0.25]
        gap_depth: 0.4
        landing_range: [0.35, 0.6]
        hurdle_lowest_range: [0.01, 0.1]
        hurdle_highest_range: [0.015, 0.12]
        hurdle_thickness_range: [0.04, 0.08]
        hurdle_spacing_range: [0.4, 0.6]
        step_height_range: [0.015, 0.15]
        step_length_range: [0.3, 0.5]
        num_stones: 3
        stone_length_range: [0.2, 0.11]
        stone_gap_range: [0.02, 0.155]
        bar_height_range: [0.29, 0.182]
        slit_width_range: [0.38, 0.2]
        opening_length: 0.1
        wall_height: 0.4
      flat: {class: shappy_lab.FlatTerrainCfg, proportion: 0.06}
    only: [gaps, stones, flat]
    num_rows: 10
    num_cols: 100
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
      resolution: 0.025
      size: [0.6, 0.0]
    body_names: null
    prim_path: null
    offset: [0.08, 0.0]
  body_scanner:
    class: shappy_lab.RayCasterCfg
    pattern_cfg:
      class: shappy_lab.GridPatternCfg
      resolution: 0.05
      size: [0.35, 0.0]
    body_names: null
    prim_path: null
    offset: [0.025, 0.0]
  foot_scanner:
    class: shappy_lab.RayCasterCfg
    pattern_cfg:
      class: shappy_lab.RingPatternCfg
      radii: [0.035, 0.07]
      points_per_ring: 2
    body_names: foot_.*
    prim_path: null
    offset: [0.0, 0.0]
  foothold_scanner:
    class: shappy_lab.RayCasterCfg
    pattern_cfg:
      class: shappy_lab.GridPatternCfg
      resolution: 0.03
      size: [0.45, 0.0]
    body_names: leg_front_._1
    prim_path: null
    offset: [0.06, 0.0]
  camera:
    class: shappy_lab.DepthCameraCfg
    body_name: null
    pos: [0.155, 0.0, 0.05]
    pitch: 0.62
    width: 16
    height: 32
    horizontal_fov_range: [52.0, 54.0]
    pos_error: 0.004
    pitch_error: 0.02
    update_period: 0.1
    latency_range: [0.04, 0.1]
    max_boxes: 256
    num_frames: 1
    clipping_range: [0.03, 0.8]
    noise_std: 0.004
    dropout_probability: 0.01
actions:
  joint_pos:
    class: shappy_lab.JointPositionActionCfg
    class_type: shappy_lab.JointPositionAction
    asset_name: robot
    joint_names: .*
    preserve_order: false
    scale: 0.75
    use_default_offset: true
    offset: 0.0
    clip: null
    delay_range_s: [0.0, 0.025]
observations:
  policy:
    class: shappy_lab.ObservationGroupCfg
    enable_corruption: true
    concatenate_terms: true
    history_length: 8
    history_layout: by_frame
    base_ang_vel:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.base_ang_vel
      params: {}
      noise: {class: shappy_lab.UniformNoiseCfg, n_min: -0.1, n_max: 0.1}
      clip: [-100.0, 100.0]
      scale: null
      delay_range: [0, 1]
      history_length: 0
      history_fill: 0.0
    projected_gravity:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.projected_gravity
      params: {}
      noise: {class: shappy_lab.UniformNoiseCfg, n_min: -0.05, n_max: 0.05}
      clip: null
      scale: null
      delay_range: [0, 1]
      history_length: 0
      history_fill: [0.0, 0.0, -1.0]
    velocity_commands:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.generated_commands
      params: {command_name: base_velocity}
      noise: null
      clip: null
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: 0.0
    up_axis:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.level_up_axis
      params: {}
      noise: null
      clip: null
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: 0.0
    joint_pos:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.joint_pos_rel
      params: {}
      noise: {class: shappy_lab.UniformNoiseCfg, n_min: -0.02, n_max: 0.02}
      clip: null
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: 0.0
    actions:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.last_action
      params: {}
      noise: null
      clip: null
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: 0.0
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
      noise: null
      clip: null
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
    projected_gravity:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.projected_gravity
      params: {}
      noise: null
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
    joint_pos:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.joint_pos_rel
      params: {}
      noise: null
      clip: null
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
    joint_vel:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.joint_vel_rel
      params: {}
      noise: null
      clip: null
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
    joint_effort:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.joint_effort
      params: {}
      noise: null
      clip: null
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
    actions:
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
        offset: 0.16
      noise: null
      clip: [-0.2, 0.15]
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
    foot_forces:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.contact_force
      params:
        sensor_cfg: {class: shappy_lab.SceneEntityCfg, name: contact_forces, joint_names: null, body_names: foot_.*, 
            preserve_order: false}
      noise: null
      clip: [-50.0, 50.0]
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
    air_time:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.air_time
      params:
        sensor_cfg: {class: shappy_lab.SceneEntityCfg, name: contact_forces, joint_names: null, body_names: foot_.*, 
            preserve_order: false}
      noise: null
      clip: [0.0, 0.5]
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
        offset: 0.02
      noise: null
      clip: [-0.2, 0.15]
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
    foot_contacts:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.contact_state
      params:
        sensor_cfg: {class: shappy_lab.SceneEntityCfg, name: contact_forces, joint_names: null, body_names: foot_.*, 
            preserve_order: false}
      noise: null
      clip: null
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
    near_heights:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.height_scan
      params:
        sensor_cfg: {class: shappy_lab.SceneEntityCfg, name: body_scanner, joint_names: null, body_names: null, 
            preserve_order: false}
        offset: 0.16
      noise: null
      clip: [-0.2, 0.15]
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
  obstacles:
    class: shappy_lab.ObservationGroupCfg
    enable_corruption: false
    concatenate_terms: true
    history_length: null
    history_layout: by_term
    footholds:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.height_scan
      params:
        sensor_cfg: {class: shappy_lab.SceneEntityCfg, name: foothold_scanner, joint_names: null, body_names: null, 
            preserve_order: false}
        offset: 0.16
      noise: null
      clip: null
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
    opening:
      class: shappy_lab.ObservationTermCfg
      func: shappy_lab.next_opening
      params: {reach: 0.55}
      noise: null
      clip: null
      scale: null
      delay_range: [0, 0]
      history_length: 0
      history_fill: null
  depth: {class: shappy_lab.ImageGroupCfg, sensor_name: camera}
commands:
  base_velocity:
    class: shappy_lab.LaneVelocityCommandCfg
    class_type: shappy_lab.LaneVelocityCommand
    resampling_time_range: [2.0, 5.0]
    debug_vis: false
    asset_name: robot
    ranges:
      class: shappy_lab.LaneVelocityCommandCfg.Ranges
      lin_vel_x: [-0.85, 0.85]
      lin_vel_y: [-0.55, 0.55]
      ang_vel_z: [-2.1, 2.1]
      heading: [-3.141592653589793, 3.141592653589793]
      lane_speed: [0.35, 0.75]
    rel_standing_envs: 0.1
    zero_axis_probability: 0.25
    dead_band: 0.0
    heading_command: false
    rel_heading_envs: 1.0
    heading_control_stiffness: 1.0
    lookahead: 0.5
    lane_gain: 2.0
    max_lane_yaw_rate: 1.0
rewards:
  track_lin_vel_xy_exp:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.track_lin_vel_xy_yaw_frame_exp
    params: {command_name: base_velocity, std: 0.3}
    weight: 1.8
    group: task
    uneven_scale: 1.0
    after_floor: false
  track_ang_vel_z_exp:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.track_ang_vel_z_exp
    params: {command_name: base_velocity, std: 0.7}
    weight: 1.0
    group: task
    uneven_scale: 1.0
    after_floor: false
  progress:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.progress
    params: {command_name: base_velocity, enough: 0.7, min_speed: 0.1}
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
  alive:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.is_alive
    params: {}
    weight: 0.2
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
      sensor_cfg: {class: shappy_lab.SceneEntityCfg, name: contact_forces, joint_names: null, body_names: foot_.*, 
          preserve_order: false}
      threshold: 0.2
      max_time: 0.2
    weight: 3.0
    group: task
    uneven_scale: 1.0
    after_floor: false
  trot:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.trot
    params:
      command_name: base_velocity
      sensor_cfg: {class: shappy_lab.SceneEntityCfg, name: contact_forces, joint_names: null, body_names: foot_.*, 
          preserve_order: false}
      height: 0.02
      max_time: 0.45
    weight: 1.0
    group: task
    uneven_scale: 1.0
    after_floor: false
  velocity_error:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.lin_vel_xy_error_l2
    params: {command_name: base_velocity}
    weight: 0.0
    group: style
    uneven_scale: 0.0
    after_floor: false
  foot_placement:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.foot_placement_l2
    params:
      sensor_cfg: {class: shappy_lab.SceneEntityCfg, name: contact_forces, joint_names: null, body_names: foot_.*, 
          preserve_order: false}
      front: 0.06
      back: -0.07
    weight: 0.0
    group: style
    uneven_scale: 0.4
    after_floor: false
  action_rate_l2:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.action_rate_l2
    params: {}
    weight: -0.05
    group: style
    uneven_scale: 1.0
    after_floor: false
  dof_torques_l2:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.joint_torques_l2
    params: {}
    weight: -0.01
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
  feet_slide:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.feet_slide
    params:
      sensor_cfg: {class: shappy_lab.SceneEntityCfg, name: contact_forces, joint_names: null, body_names: foot_.*, 
          preserve_order: false}
      asset_cfg: {class: shappy_lab.SceneEntityCfg, name: robot, joint_names: null, body_names: foot_.*, preserve_order: 
          false}
    weight: -0.05
    group: style
    uneven_scale: 1.0
    after_floor: false
  undesired_contacts:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.undesired_contacts
    params:
      sensor_cfg: {class: shappy_lab.SceneEntityCfg, name: contact_forces, joint_names: null, body_names: 
          base_link|leg_.*, preserve_order: false}
      threshold: 1.0
    weight: -1.0
    group: style
    uneven_scale: 0.4
    after_floor: false
  heading:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.heading_error_l1
    params: {command_name: base_velocity}
    weight: -2.0
    group: style
    uneven_scale: 1.0
    after_floor: false
  stand_still:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.stand_still_joint_deviation_l1
    params: {command_name: base_velocity}
    weight: -0.3
    group: style
    uneven_scale: 0.0
    after_floor: false
  steps_at_rest: null
  speed_at_rest: null
  overrun: null
  joint_vel_at_rest: null
  torques_at_rest: null
  lin_vel_z_l2:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.lin_vel_z_l2
    params: {}
    weight: -0.5
    group: style
    uneven_scale: 0.15
    after_floor: false
  ang_vel_xy_l2:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.ang_vel_xy_l2
    params: {}
    weight: -0.02
    group: style
    uneven_scale: 0.15
    after_floor: false
  flat_orientation_l2:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.flat_orientation_l2
    params: {}
    weight: -4.0
    group: style
    uneven_scale: 0.15
    after_floor: false
  base_height_l2:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.base_height_l2
    params: {target_height: 0.172}
    weight: -100.0
    group: style
    uneven_scale: 0.15
    after_floor: false
  abduction:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.joint_deviation_l2
    params:
      asset_cfg: {class: shappy_lab.SceneEntityCfg, name: robot, joint_names: leg_.*_2, body_names: null, preserve_order: 
          false}
    weight: -0.5
    group: style
    uneven_scale: 0.15
    after_floor: false
  overheating:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.motor_overheating
    params: {rated_torque: 1.0, smoothed_share: 0.0}
    weight: -0.4
    group: motor
    uneven_scale: 1.0
    after_floor: false
  impacts:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.contact_forces
    params:
      sensor_cfg: {class: shappy_lab.SceneEntityCfg, name: contact_forces, joint_names: null, body_names: foot_.*, 
          preserve_order: false}
      threshold: 35.0
    weight: -0.006
    group: motor
    uneven_scale: 1.0
    after_floor: false
  descent_speed:
    class: shappy_lab.RewardTermCfg
    func: shappy_lab.descent_speed_l2
    params: {limit: 0.45}
    weight: -10.0
    group: motor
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
    params: {distance: 0.05, patience: 2.0}
    time_out: false
  disobeyed: null
  hole:
    class: shappy_lab.TerminationTermCfg
    func: shappy_lab.fell_into_hole
    params: {depth: 0.08}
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
      asset_cfg: {class: shappy_lab.SceneEntityCfg, name: robot, joint_names: null, body_names: base_link, 
          preserve_order: false}
      com_range:
        x: [-0.02, 0.03]
        y: [-0.005, 0.005]
        z: [-0.005, 0.005]
    mode: startup
    interval_range_s: null
  friction:
    class: shappy_lab.EventTermCfg
    func: shappy_lab.randomize_rigid_body_material
    params:
      static_friction_range: [0.55, 1.4]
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
      stiffness_distribution_params: [0.65, 1.15]
      damping_distribution_params: [0.53, 1.2]
      per_joint: false
    mode: reset
    interval_range_s: null
  joints:
    class: shappy_lab.EventTermCfg
    func: shappy_lab.randomize_joint_parameters
    params:
      friction_distribution_params: [0.055, 0.15]
      armature_distribution_params: [0.0008, 0.0026]
      per_joint: false
    mode: startup
    interval_range_s: null
  torque_limit:
    class: shappy_lab.EventTermCfg
    func: shappy_lab.randomize_effort_limit
    params:
      scale_range: [0.85, 1.1]
    mode: reset
    interval_range_s: null
  encoders:
    class: shappy_lab.EventTermCfg
    func: shappy_lab.randomize_encoder_offset
    params:
      offset_range: [-0.02, 0.02]
    mode: startup
    interval_range_s: null
  reset_base:
    class: shappy_lab.EventTermCfg
    func: shappy_lab.reset_root_state_uniform
    params:
      pose_range:
        y: [-0.1, 0.1]
        z: [0.0, 0.01]
        yaw: [-0.17, 0.17]
        x: [-0.2, 0.1]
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
        x: [-0.3, 0.3]
        y: [-0.3, 0.3]
    mode: interval
    interval_range_s: [1.5, 5.0]
  pick_up: null
curriculum:
  terrain_levels:
    class: shappy_lab.CurriculumTermCfg
    func: shappy_lab.terrain_levels_by_pass_rate
    params: {open_above: 0.1, floor: 0.06, focus_from_level: 0, focus_after: 40%}
  penalties:
    class: shappy_lab.CurriculumTermCfg
    func: shappy_lab.ramp_reward_group
    params: {group: style, start: 0.3, steps: 35%}
  motor_penalties:
    class: shappy_lab.CurriculumTermCfg
    func: shappy_lab.ramp_reward_group
    params: {group: motor, start: 0.1, after: 0%, steps: 30%}
  standing_penalties: null
  trot: null
  patience: null
  obedience: null
  failure: null
  tracking: null
  turning: null
  exact_turning: null
  overheating: null
  true_heat: null
  weak_motors: null
  descent: null
  foot_placement: null
  velocity_error: null
class: shappy_tasks.BlindParkourCfg
