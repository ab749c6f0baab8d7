"""python -m tests.campaigns NAME [FLAGS] runs one campaign. NAME --help lists its flags."""

import importlib
import sys
from pathlib import Path

NAMES = sorted(
    path.stem
    for path in Path(__file__).parent.glob("[a-z]*.py")
    if "\ndef main(" in path.read_text()
)

if len(sys.argv) < 2 or sys.argv[1] not in NAMES:
    sys.exit(f"usage: python -m tests.campaigns {{{','.join(NAMES)}}} [FLAGS]")
name = sys.argv.pop(1)
sys.argv[0] = f"python -m tests.campaigns {name}"
sys.exit(importlib.import_module(f"tests.campaigns.{name}").main())
