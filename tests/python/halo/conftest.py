import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import abreast as ab

ROOT = Path(__file__).parents[3]
BUILT = Path(ab._core.__file__).parents[2] / "tests"
ANYWHERE = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "PYTHONDONTWRITEBYTECODE": "1",
}
# NCCL takes ranks that share a GPU only if they seem to be on different hosts.
AS_ITS_OWN_HOST = ["sh", "-c", 'NCCL_HOSTID=host$OMPI_COMM_WORLD_RANK exec "$@"', "sh"]


@pytest.fixture(scope="session")
def mpirun():
    """Runs Python, or another program, on some ranks. A hang fails the test."""
    assert shutil.which("mpirun"), "These tests need MPI: apt-get install openmpi-bin"

    def run(ranks, *arguments, program=sys.executable, **variables):
        start = AS_ITS_OWN_HOST if "NCCL_SOCKET_IFNAME" in variables else []
        command = ["timeout", "-k", "5", "60", "mpirun", "-n", ranks, *start, program, *arguments]
        result = subprocess.run(
            list(map(str, command)), capture_output=True, text=True, env=os.environ | ANYWHERE | variables
        )
        assert result.returncode not in (124, 137, -9), f"It hung. {result.stderr}"
        return result

    return run


@pytest.fixture
def pretended(tmp_path):
    """The variables for the fake GPU, with the halo's and the tests' kernels, and for the pretended NCCL."""
    if not (BUILT / "halo/nccl").is_dir():
        pytest.skip("The pretended NCCL is only in a build of the source tree.")
    sources = ROOT / "src/halo/kernels.cu", Path(__file__).with_name("stencils.cu")
    (tmp_path / "kernels.cu").write_text("".join(each.read_text() for each in sources))
    return {
        "LD_LIBRARY_PATH": str(BUILT / "c_api/fake"),
        "LD_PRELOAD": str(BUILT / "halo/nccl/libnccl.so.2"),
        "FAKE_GPU_SOURCE": str(tmp_path / "kernels.cu"),
        "PRETEND_NCCL": str(tmp_path),
        "ABREAST_DEVICE": "cuda:0",
        "ABREAST_BATCH": "never",
    }


@pytest.fixture
def nccl(request):
    """The variables for NCCL itself where there is a GPU, and else for the pretended one."""
    if not ab.device_info().is_gpu:
        return request.getfixturevalue("pretended") | {"ABREAST_HALO_TRANSPORT": "nccl"}
    return {"ABREAST_HALO_TRANSPORT": "nccl", "NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1"}


@pytest.fixture(params=["staged", "nccl"])
def transport(request):
    """A transport that is asked for and cannot be used is an error, so no test falls back."""
    return request.getfixturevalue("nccl") if request.param == "nccl" else {"ABREAST_HALO_TRANSPORT": "staged"}
