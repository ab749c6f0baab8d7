# Memory and action masks together: chance is 0.25. Run it with this folder on PYTHONPATH.
run: PPO
env: doors:Doors
stop: {episode_return_mean: 0.97, num_env_steps_sampled_lifetime: 100000}
config:
  model: {fcnet_hiddens: [], use_gru: true, lstm_cell_size: 32, max_seq_len: 16}
  num_env_runners: 0
  lr: 0.005
