experiment_name: a1_parkour_privileged
run_name: ''
num_steps_per_env: 12
max_iterations: 2000
schedules_from: null
save_interval: 400
logger: tensorboard
wandb_project: shappy-lab
obs_groups:
  actor: [critic, estimates]
  critic: [critic, estimates]
init_noise_std: 0.5
actor:
  class: shappy_lab.RslRlModelCfg
  hidden_dims: [256, 128, 128]
  activation: elu
  obs_normalization: true
  rnn_type: null
  rnn_hidden_dim: 128
  output_gain: 0.02
  encoder: null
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
  num_learning_epochs: 3
  num_mini_batches: 3
  clip_param: 0.3
  gamma: 0.99
  lam: 0.92
  value_loss_coef: 1.0
  use_clipped_value_loss: false
  entropy_coef: 0.004
  max_grad_norm: 1.0
  optimizer: adam
  muon_momentum: 0.9
  learning_rate: 0.001
  schedule: adaptive
  desired_kl: 0.035
  learning_rate_bounds: [2e-05, 0.003]
  learning_rate_steps: [1.3, 1.1]
  use_mixed_precision: null
  annealing:
    class: shappy_lab.AnnealingCfg
    steps: [70%, 100%]
    final_share: 0.3
    final_noise_std: 0.15
  value_heads: null
  estimator: null
  symmetry: {class: shappy_lab.SymmetryCfg, mirror_loss_coeff: 2.0, mirror_loss_share: 0.25, use_data_augmentation: 
      false, tie_weights: true}
  anchor: null
  encoder_learning_rate: null
  encoder_extra_steps: 0
distillation: null
evaluation: null
class: shappy_lab.RslRlOnPolicyRunnerCfg
