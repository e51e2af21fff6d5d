import pytest
from recordings import BUILD, HERE, PRETENDED


@pytest.fixture
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ABREAST_CUDA_ROOT", str(PRETENDED / "cupti"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(PRETENDED / "cuda"))
    monkeypatch.setenv("PYTHONPATH", f"{HERE}:{BUILD / 'python'}")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
