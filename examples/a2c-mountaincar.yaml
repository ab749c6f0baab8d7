# Rocks the car up the hill. The first policy to get there takes a swing too many, and the entropy
# bonus keeps it looking for a better one.
run: A2C
env: MountainCar-v0
stop: {num_env_steps_sampled_lifetime: 1900000}
config:
  num_envs_per_env_runner: 4
  rollout_fragment_length: 32
  entropy_coeff: [[0, 0.03], [1900000, 0]]
  lr: [[0, 0.004], [1900000, 0]]
