# Eight trials take turns. Every four iterations the worst two take the state of one of the best
# two, and a mutation of its values.
run: PPO
env: Pendulum-v1
stop: {training_iteration: 32}
config:
  lambda: 0.9
  minibatch_size: 128
  metrics_num_episodes_for_smoothing: 40
num_samples: 8
scheduler:
  type: pbt
  perturbation_interval: 4
  synch: true
  hyperparam_mutations:
    lr: {loguniform: [1e-4, 5e-3]}
    gamma: [0.9, 0.95, 0.98, 0.99]
    num_epochs: {randint: [2, 11]}
checkpoint: {num_to_keep: 1}
