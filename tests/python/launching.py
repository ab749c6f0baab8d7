"""Real Open MPI, kept on loopback."""

import contextlib
import os
import tempfile

from conftest import Lope

FLAGS = ["--mca", "plm", "isolated", "--mca", "pml", "ob1", "--mca", "btl", "self,vader"]
FLAGS += ["--mca", "oob_tcp_if_include", "lo", "--mca", "mpi_yield_when_idle", "1"]
FLAGS += ["--oversubscribe", "--bind-to", "none"]
# A folder for each process of pytest: a job that ends removes it, even from under another.
FLAGS += ["--mca", "orte_top_session_dir", f"{tempfile.gettempdir()}/ompi.tests.{os.getpid()}"]


def mpirun(folder, ranks, *leading, grace=0):
    """Runs like the `lope` fixture. A rank has `grace` seconds between SIGTERM and SIGKILL."""
    flags = [*FLAGS, "--host", f"localhost:{ranks}", "--mca", "odls_base_sigkill_timeout", grace]
    return contextlib.closing(Lope("mpirun", folder, leading=list(map(str, [*flags, *leading]))))
