"""The files that the first lope wrote, and what it made of them."""

import json
import shutil
from pathlib import Path

HOME = Path(__file__).resolve().parents[1] / "fixtures" / "format-1"
EXPECTED = json.loads((HOME / "expected.json").read_text())


def copy_of(name, folder):
    """Even reading a database may write beside it."""
    return shutil.copytree(HOME / name, folder / name)
