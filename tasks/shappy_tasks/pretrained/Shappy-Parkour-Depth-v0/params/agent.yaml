experiment_name: shappy_parkour_depth
run_name: ''
num_steps_per_env: 24
max_iterations: 400
schedules_from: null
save_interval: 250
logger: tensorboard
wandb_project: shappy-lab
obs_groups:
  actor: [policy, depth]
  critic: [critic, estimates]
init_noise_std: 0.4
actor:
  class: shappy_lab.RslRlModelCfg
  hidden_dims: [256, 128, 128]
  activation: elu
  obs_normalization: true
  rnn_type: null
  rnn_hidden_dim: 128
  output_gain: 0.02
  encoder:
    class: shappy_lab.ConvGruCfg
    direct_frames: null
    convolutions:
    - [16, 4, 2]
    - [16, 3, 2]
    image_dim: 64
    rnn_hidden_dim: 96
    latent_dim: 48
    targets: [heights, estimates, obstacles]
    decoder_dims: [128]
    weight: 1.0
  experts: null
critic:
  class: shappy_lab.RslRlModelCfg
  hidden_dims: [256, 128, 64]
  activation: elu
  obs_normalization: true
  rnn_type: null
  rnn_hidden_dim: 128
  output_gain: 1.0
  encoder: null
  experts: null
algorithm:
  class: shappy_lab.RslRlPpoAlgorithmCfg
  num_learning_epochs: 2
  num_mini_batches: 24
  clip_param: 0.3
  gamma: 0.99
  lam: 0.9
  value_loss_coef: 1.0
  use_clipped_value_loss: false
  entropy_coef: 0.005
  max_grad_norm: 1.0
  optimizer: adam
  muon_momentum: 0.9
  learning_rate: 0.001
  schedule: adaptive
  desired_kl: 0.035
  learning_rate_bounds: [2e-05, 0.003]
  learning_rate_steps: [1.3, 1.1]
  use_mixed_precision: null
  annealing: null
  value_heads: null
  estimator: null
  symmetry: null
  anchor: null
  encoder_learning_rate: null
  encoder_extra_steps: 0
distillation:
  class: shappy_lab.DistillationCfg
  teacher_of_kind: {gaps: 0, stones: 0, flat: 0}
  latent_weight: 0.0
  learning_rate: 0.001
  noise_std: 0.08
evaluation: null
class: shappy_lab.RslRlOnPolicyRunnerCfg
