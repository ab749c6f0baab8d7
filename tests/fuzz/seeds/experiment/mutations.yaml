run: DQN
env: CartPole-v1
num_samples: 4
config:
  exploration_config: {type: EpsilonGreedy, final_epsilon: 0.02, epsilon_timesteps: 1000}
  replay_buffer_config: {capacity: 5000}
  model: {fcnet_hiddens: {repeat: {count: {randint: [1, 4]}, of: {choice: [32, 64]}}}}
scheduler:
  type: pbt
  perturbation_factors: [1.2, 0.8]
  hyperparam_mutations:
    lr: {qloguniform: [1e-4, 5e-3, 1e-4]}
    train_batch_size: {randint: [8, 64]}
    tau: {quniform: [0.1, 1, 0.1]}
    model: {fcnet_hiddens: [[16], [32, 32]]}
