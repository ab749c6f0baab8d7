# Lands between the flags with throttled engines. It needs the Python package and Box2D:
# pip install '.[box2d]'
run: A2C
env: LunarLanderContinuous-v3
stop: {num_env_steps_sampled_lifetime: 390000}
config:
  rollout_fragment_length: 16
  gamma: 0.9995
  lambda: 1
  normalize_advantages: false
  lr: [[0, 0.0015], [390000, 0]]
  model: {fcnet_activation: relu, log_std_init: -0.3}
