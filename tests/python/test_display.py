"""What reaches a pipe or a terminal."""

import fcntl
import os
import pty
import re
import shlex
import struct
import subprocess
import termios
import time

import pytest
from runs import FOREVER, rows, train

TERMINAL = {"TERM": "xterm", "LC_ALL": "C.UTF-8", "NO_COLOR": ""}
ESCAPE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
FRAME = re.compile(r"\r\x1b\[K\r\n(.*?)\x1b\[J\x1b\[(\d+)A", re.DOTALL)


def watch(lope, *args, until, run=None, columns=80, lines=24, **env):
    """All that an endless run prints on a terminal, and for how long. It is interrupted once
    `until` holds for what it has printed."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", lines, columns, 0, 0))
    started = time.monotonic()
    process = lope.start(*(run or train("run", FOREVER)), *args, stderr=theirs, env=TERMINAL | env)
    os.close(theirs)
    printed = b""
    with open(ours, "rb", buffering=0) as screen:
        while not until(printed.decode(errors="replace")):
            printed += screen.read(65536)
        process.terminate()
        with pytest.raises(OSError, match="Input/output"):  # how a terminal reports its end
            while True:
                printed += screen.read(65536)
    assert process.wait() == 143
    return printed.decode(), time.monotonic() - started


def three_frames(text):
    return len(FRAME.findall(text)) >= 3


@pytest.mark.parametrize(("columns", "lines"), [(120, 40), (80, 24), (40, 9), (20, 24)])
def test_the_live_view_fits_and_is_removed_at_the_end(lope, columns, lines):
    text, seconds = watch(lope, until=three_frames, columns=columns, lines=lines)
    frames = FRAME.findall(text)
    assert len(frames) <= 1 + 10 * seconds
    for frame, climb in frames:
        shown = ESCAPE.sub("", frame).splitlines()
        assert max(map(len, shown)) < columns
        assert len(shown) + 1 == int(climb) < lines
    for words in ["%", "return", "iteration", "steps/s", "█", "\x1b[36m"]:
        assert words in frames[-1][0]
    assert ("left" in frames[-1][0]) or columns == 20
    assert text.rsplit("\r\x1b[J", 1)[1].startswith("Interrupted by signal 15")


def test_the_live_view_shows_each_policys_return(lope):
    run = train("run", FOREVER, "config.policies=[agent_0, agent_1]", env="MultiAgentCartPole")
    text, _ = watch(lope, until=three_frames, run=run)
    assert re.search(r"agent_0 [\d.]+   agent_1 [\d.]+", FRAME.findall(text)[-1][0])
    assert re.search(r"\n    agent_1 +[\d.]+", text)


def test_no_colour_and_no_unicode(lope):
    text, _ = watch(lope, until=three_frames, NO_COLOR="1", LC_ALL="C")
    assert text.isascii()
    assert "#" in text
    assert {escape[-1] for escape in ESCAPE.findall(text)} == set("AJK")


def test_a_dumb_terminal_gets_plain_lines(lope):
    text, seconds = watch(lope, until=lambda text: "steps/s" in text, TERM="dumb")
    assert "\x1b" not in text
    assert 1 <= text.count("steps/s") <= seconds


def test_a_pipe_gets_a_few_lines_with_the_hardware_first(lope, tmp_path):
    done = lope(*train("run", 100, "config.num_gpus_per_env_runner=1"))
    lines = done.stderr.splitlines()
    assert re.search(r"cpu.*(AVX|NEON|portable).*1 thread", lines[0], re.IGNORECASE)
    assert "num_gpus_per_env_runner" in done.stderr
    assert len(lines) < 16
    assert "Finished: training_iteration reached 100." in lines
    score = rows(tmp_path / "run")[-1]["env_runners"]["episode_return_mean"]
    assert f"{score:.1f} over the last 100 episodes" in done.stderr
    assert done.stdout == ""


def test_quiet_leaves_only_warnings(lope):
    assert lope(*train("a", 1), "--quiet").stderr == ""
    assert lope("evaluate", "a", "--quiet").stderr == ""
    warned = lope(*train("b", 1, "config.num_gpus_per_env_runner=1"), "--quiet").stderr
    assert re.fullmatch(r"warning: .*num_gpus_per_env_runner.*\n", warned)


@pytest.mark.parametrize("out", ["-dash", "it's $(a) b;", "red\x1b[31m\n\\'", "caf\udce9\x7f"])
def test_odd_paths_stay_text(lope, tmp_path, out):
    trained = lope(*train(None, 1), f"--out={out}").stderr
    printed = [trained, lope.refuses(*train(None, 1), f"--out={out}")]
    printed += [lope(command, "--", out).stdout for command in ["status", "inspect"]]
    printed.append(lope("status", "--json", "--", out).stdout)
    assert all(line.isprintable() for text in printed for line in text.split("\n"))
    assert lope.json("status", f"./{out}")["dir"] == str(tmp_path / out)

    suggested = trained.split("  evaluate    lope ")[1]
    command = f"{shlex.quote(str(lope.command))} {suggested}"
    subprocess.run(["bash", "-c", command], cwd=tmp_path, check=True, capture_output=True)


def test_control_characters_in_settings_are_escaped(lope):
    for args in [["--env", "\x1b]0;x\x07"], ["--set", "config.\x9b2J=1"], ["--\x1b[2J"]]:
        assert lope.refuses(*train("run", 1), *args).rstrip("\n").isprintable()
