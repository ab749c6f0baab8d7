#!/bin/sh
# Installs a wheel in a new virtual environment, and uses it away from the checkout.
# Usage: tests/wheel.sh WHEEL
set -eu
wheel=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH
set -x

echo "$wheel" | grep -e -cp311-abi3-
"${PYTHON:-python3}" -m venv venv
venv/bin/pip install --quiet --disable-pip-version-check "$wheel"
venv/bin/pip show lope >shown
grep -x 'Requires: gymnasium, numpy' shown
test "$(venv/bin/lope --version)" = "lope $(sed -n 's/^Version: //p' shown)"
packages=$(sed -n 's/^Location: //p' shown)
test -f "$packages/lope/py.typed"
grep -q Jansson "$packages"/lope-*.dist-info/licenses/LICENSES-BUNDLED
grep -q giflib "$packages"/lope-*.dist-info/licenses/LICENSES-BUNDLED

# The extension needs only the C library, and exports only its entry point.
extension=$packages/lope/_native.abi3.so
ldd "$extension" >libraries
if grep -Ev 'linux-vdso|ld-linux|lib(c|m|dl|pthread)\.so' libraries; then exit 1; fi
test "$(nm -D --defined-only "$extension" | cut -d ' ' -f 3)" = PyInit__native

# Whatever this machine has is hidden.
export CUDA_VISIBLE_DEVICES='' OCL_ICD_VENDORS="$scratch/none"
venv/bin/lope doctor >findings
if grep 'built without' findings; then exit 1; fi
venv/bin/lope train --run PPO --env CartPole-v1 --out built-in
venv/bin/lope evaluate built-in --json --render film.gif >evaluated
test "$(head -c 6 film.gif)" = GIF89a
venv/bin/lope train --run PPO --env FrozenLake-v1 --stop '{"training_iteration": 1}' \
    --set 'config.lr={"grid_search": [0.001, 0.01]}' --out tuned

cat >script.py <<'END'
import json
import sys

import gymnasium

from lope.algorithms.ppo import PPOConfig

assert json.load(open("evaluated"))["episode_return_mean"] > 400
config = PPOConfig().environment(lambda _: gymnasium.make("CartPole-v1"))
algorithm = config.env_runners(num_env_runners=2).build_algo()
returns = [algorithm.train()["env_runners"]["episode_return_mean"] for _ in range(6)]
algorithm.stop()
assert returns[-1] > 3 * returns[0], returns
assert not {"torch", "ray"} & set(sys.modules)
END
venv/bin/python script.py
