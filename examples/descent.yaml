# From the repository's root: lope train examples/descent.yaml
command: [python3, examples/descent.py]
config:
  lr: {loguniform: [1e-3, 0.5]}
num_samples: 4
metric: loss
mode: min
scheduler: {type: pbt, perturbation_interval: 5}
