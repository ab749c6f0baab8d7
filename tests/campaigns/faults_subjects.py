"""The experiments that the campaigns break: tiny, yet with every kind of state and of file."""

PPO = """
run: PPO
env: CartPole-v1
seed: 3
config:
  threads: 1
  num_envs_per_env_runner: 2
  train_batch_size: 32
  minibatch_size: 16
  num_epochs: 1
  min_sample_timesteps_per_iteration: 32
  model: {fcnet_hiddens: [4]}
"""

# Normalisers, a schedule, the KL weight, a column that appears late, and retention. The YAML is
# varied, so that libyaml has buffers to grow.
RUN = f"""{PPO}
  lr: [[0, 1e-2], [50, 5e-3], [100, 2e-3], [1000, 1e-3]]
  use_kl_loss: &an_anchor_with_a_long_name true
  observation_filter: >-
    MeanStdFilter
  <<: {{"normalize_\\u0072ewards": *an_anchor_with_a_long_name}}
  evaluation_interval: 2
  evaluation_duration: 1
stop: {{training_iteration: 3}}
checkpoint: {{frequency: 2, num_to_keep: 1}}
"""

# The first chunk is full after one iteration, and later checkpoints link to it.
REPLAY = """
run: DQN
env: CartPole-v1
seed: 3
config:
  threads: 1
  num_envs_per_env_runner: 8
  rollout_fragment_length: 64
  train_batch_size: 8
  training_intensity: 0.02
  num_steps_sampled_before_learning_starts: 512
  min_sample_timesteps_per_iteration: 1536
  replay_buffer_config: {type: PrioritizedEpisodeReplayBuffer, capacity: 10000}
  model: {fcnet_hiddens: [4], use_lstm: true, lstm_cell_size: 32, max_seq_len: 2}
stop: {training_iteration: 2}
checkpoint: {frequency: 1, num_to_keep: 1}
"""

# One worker, so that the trials take turns in a fixed order, and one replaces the other. A trial
# that is not tried again leaves the population, which then goes another way.
PBT = f"""{PPO}
  lr: {{loguniform: [1e-3, 1e-1]}}
stop: {{training_iteration: 2}}
num_samples: 2
max_concurrent_trials: 1
max_failures: 1
scheduler: {{type: pbt, perturbation_interval: 1}}
"""

# Rounds make the outcome independent of which worker is faster.
ROUNDS = f"""{PPO}
  lr: {{loguniform: [1e-3, 1e-1]}}
stop: {{training_iteration: 6}}
num_samples: 4
scheduler: {{type: pbt, perturbation_interval: 2, synch: true}}
"""

RUNNERS = f"""{PPO.replace("CartPole-v1", "tests.campaigns.kills_env:Corridor")}
  num_env_runners: 2
stop: {{training_iteration: 200}}
checkpoint: {{frequency: 2, num_to_keep: 1}}
"""

SUBJECTS = {"run": RUN, "replay": REPLAY, "pbt": PBT, "rounds": ROUNDS, "runners": RUNNERS}
