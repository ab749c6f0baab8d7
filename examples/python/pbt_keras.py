"""Population-based training of a Keras MLP, whose depth, widths and activations are all tuned.

It runs on any Keras back end:  KERAS_BACKEND=jax python pbt_keras.py
"""

import os

import keras
import numpy as np

from lope import tune
from lope.tune.schedulers import PopulationBasedTraining


def make_data(count, seed):
    inputs = np.random.default_rng(seed).uniform(-1, 1, (count, 2)).astype("float32")
    return inputs, np.sin(3 * inputs[:, :1]) * inputs[:, 1:]


def build_model(config):
    hidden = [keras.layers.Dense(**layer) for layer in config["layers"]]
    model = keras.Sequential([keras.Input((2,)), *hidden, keras.layers.Dense(1)])
    model.compile(optimizer=keras.optimizers.Adam(config["lr"]), loss="mse")
    return model


def copy_what_fits(source, target):
    """Gives a Dense layer the weights that it has in common with one of any other shape."""
    weights = target.get_weights()
    for new, old in zip(weights, source.get_weights(), strict=True):
        shared = tuple(slice(size) for size in np.minimum(new.shape, old.shape))
        new[shared] = old[shared]
    target.set_weights(weights)


class Regression(tune.Trainable):
    def setup(self, config):
        keras.utils.set_random_seed(0)
        self.training_data = make_data(1024, seed=0)
        self.validation_data = make_data(256, seed=1)
        self.model = build_model(config)

    def step(self):
        self.model.fit(*self.training_data, batch_size=64, epochs=2, verbose=0)
        loss = self.model.evaluate(*self.validation_data, batch_size=256, verbose=0)
        return {"loss": loss, "parameters": self.model.count_params()}

    def save_checkpoint(self, checkpoint_dir):
        path = os.path.join(checkpoint_dir, "model.keras")
        self.model.save(path)
        return path

    def load_checkpoint(self, path):
        # PBT gives this trial another's checkpoint and a mutated config. `self.model = saved` would
        # bring back the other's shape and learning rate, so only the weights are taken.
        saved = keras.models.load_model(path, compile=False)
        for source, target in zip(saved.layers[:-1], self.model.layers[:-1], strict=False):
            copy_what_fits(source, target)
        copy_what_fits(saved.layers[-1], self.model.layers[-1])

    def reset_config(self, new_config):
        self.model = build_model(new_config)
        return True


if __name__ == "__main__":
    space = {
        "lr": tune.loguniform(1e-3, 3e-2),
        "layers": tune.repeat(
            count=tune.randint(1, 4),
            of={
                "units": tune.choice([8, 16, 32, 64]),
                "activation": tune.choice(["relu", "gelu", "tanh"]),
            },
        ),
    }
    tuner = tune.Tuner(
        Regression,
        param_space=space,
        tune_config=tune.TuneConfig(
            metric="loss",
            mode="min",
            num_samples=4,
            reuse_actors=True,
            scheduler=PopulationBasedTraining(
                time_attr="training_iteration",
                perturbation_interval=2,
                hyperparam_mutations=space,
                synch=True,
            ),
        ),
        run_config=tune.RunConfig(
            name="pbt_keras",
            storage_path="lope_results",
            stop={"training_iteration": 8},
            checkpoint_config=tune.CheckpointConfig(num_to_keep=2, checkpoint_at_end=True),
        ),
    )
    best = tuner.fit().get_best_result()
    print("Best config:", best.config)

    # Now that nothing will be mutated, the whole saved model is what is wanted.
    with best.checkpoint.as_directory() as folder:
        model = keras.models.load_model(os.path.join(folder, "model.keras"))
    print("Loss of the loaded model:", model.evaluate(*make_data(256, seed=1), verbose=0))
