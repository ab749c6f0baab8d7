# Lands between the flags. It needs the Python package and Box2D: pip install '.[box2d]'
# Returns in training stay low, since random firing keeps the lander from coming to rest.
run: A2C
env: LunarLander-v3
stop: {num_env_steps_sampled_lifetime: 390000}
config:
  num_envs_per_env_runner: 4
  rollout_fragment_length: 32
  gamma: 0.9995
  lambda: 1
  normalize_advantages: false
  entropy_coeff: 0.01
  lr: [[0, 0.0025], [390000, 0]]
  model: {fcnet_activation: relu}
