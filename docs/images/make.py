"""Makes report.png and terminal.png from real runs. See docs/reports.md."""

import contextlib
import fcntl
import html
import io
import os
import pty
import re
import struct
import subprocess
import tempfile
import termios
from pathlib import Path

from PIL import Image

from bench.browser import PAINTED, chromium
from bench.harness import ROOT

HERE = Path(__file__).parent
LOPE = ROOT / "build" / "lope"
COMMAND = "lope train examples/ppo-pendulum.yaml --out pendulum"
COLUMNS, LINES = 80, 24
FRAME = re.compile(r"\r\x1b\[K\r\n(.*?)\x1b\[J\x1b\[\d+A", re.DOTALL)
STYLE = """
pre { width: 80ch; margin: 0; padding: 18px 22px; background: #14171f; color: #dde1e8;
      font: 14px/16px 'DejaVu Sans Mono', monospace; white-space: pre-wrap; }
.m02 { color: #8d97a8; } .m32 { color: #4ac776; } .m36 { color: #4fd0ec; }
"""


def record_terminal(folder):
    """All that COMMAND prints on a pseudo-terminal."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", LINES, COLUMNS, 0, 0))
    terminal = os.environ | {"TERM": "xterm", "LC_ALL": "C.UTF-8", "NO_COLOR": ""}
    printed = b""
    with subprocess.Popen([LOPE, *COMMAND.split()[1:]], cwd=folder, stderr=theirs, env=terminal):
        os.close(theirs)
        with contextlib.suppress(OSError):  # how a terminal reports its end
            while True:
                printed += os.read(ours, 65536)
    os.close(ours)
    return printed.decode()


def screen_as_html(printed, folder):
    """The screen when the run is four fifths done, with paths made relative."""
    frames = list(FRAME.finditer(printed))
    before = printed[: frames[0].start()].replace(f"{folder}/", "")
    screen = f"$ {COMMAND}\n{before}\n{frames[4 * len(frames) // 5][1]}".rstrip()
    text = html.escape(re.sub(r"\r|\x1b\[[JK]", "", screen))
    text = re.sub(r"\x1b\[(\d*);?(\d*)m", r'</span><span class="m\1\2">', text)
    return f"<style>{STYLE}</style><pre><span>{text}</span></pre>"


def save(picture, name):
    image = Image.open(io.BytesIO(picture)).convert("RGB")
    image.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE).save(
        HERE / name, optimize=True
    )


def main():
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        Path(folder, "examples").symlink_to(ROOT / "examples")
        page = browser.new_page(device_scale_factor=2)
        page.set_content(screen_as_html(record_terminal(folder), folder))
        save(page.locator("pre").screenshot(), "terminal.png")

        for words in ["train examples/tune-pbt.yaml --out pbt --quiet", "report pbt --quiet"]:
            subprocess.run([LOPE, *words.split()], cwd=folder, check=True)
        page = browser.new_page(viewport={"width": 1100, "height": 900})
        page.goto(Path(folder, "pbt", "report.html").as_uri())
        page.evaluate(PAINTED)
        family = page.locator("#family").bounding_box()
        top = {"x": 0, "y": 0, "width": 1100, "height": family["y"] + family["height"] + 11}
        save(page.screenshot(full_page=True, clip=top), "report.png")


if __name__ == "__main__":
    main()
