# Balances the pole from positions alone: the LSTM has to work out the velocities.
run: PPO
env: StatelessCartPole-v1
stop: {episode_return_mean: 350, num_env_steps_sampled_lifetime: 500000}
config:
  model: {fcnet_hiddens: [32], use_lstm: true, lstm_cell_size: 32, max_seq_len: 16}
  observation_filter: MeanStdFilter
  lr: 0.002
