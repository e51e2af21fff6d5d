import os
import shutil
import subprocess
import sys

import pytest

ANYWHERE = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "PYTHONDONTWRITEBYTECODE": "1",
}


@pytest.fixture(scope="session")
def mpirun():
    """Runs Python on some ranks. A hang fails the test."""
    assert shutil.which("mpirun"), "These tests need MPI: apt-get install openmpi-bin"

    def run(ranks, *arguments):
        command = ["timeout", "100", "mpirun", "-n", str(ranks), sys.executable, *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, env=os.environ | ANYWHERE)
        assert result.returncode != 124, "It hung."
        return result

    return run
