# TPE proposes 24 configs, the number of layers among them, and ASHA stops the weak ones early.
run: PPO
env: Pendulum-v1
stop: {training_iteration: 36}
config:
  lr: {loguniform: [1e-4, 1e-2]}
  gamma: {uniform: [0.9, 0.99]}
  lambda: 0.9
  num_epochs: {randint: [2, 11]}
  minibatch_size: 128
  metrics_num_episodes_for_smoothing: 40
  model:
    fcnet_hiddens: {repeat: {count: {randint: [1, 4]}, of: {choice: [32, 64]}}}
num_samples: 24
search: {type: tpe}
scheduler: {type: asha, max_t: 36, grace_period: 4, reduction_factor: 3}
