import ast
import graphlib
import importlib.util
import inspect
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import abreast as ab

ROOT = Path(__file__).parents[2]


def snippets(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_stubs_are_those_of_the_bindings(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/write_stubs.py", tmp_path / "now.pyi"], check=True)
    assert (tmp_path / "now.pyi").read_text() == (ROOT / "python/abreast/_core.pyi").read_text(), "Run make stubs."


def test_every_public_name_is_listed_and_has_a_docstring():
    public = {name for name in vars(ab) if not name.startswith("_")}
    assert public == set(ab.__all__) - {"__version__"}
    assert [name for name in public if not inspect.getdoc(getattr(ab, name))] == []


def imported_by(path, modules):
    """Wherever the statement stands, as in a function or under TYPE_CHECKING."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), "abreast")
            names = [f"{source}.{alias.name}" for alias in node.names]
        else:
            continue
        for package, module, *_ in (f"{name}.".split(".") for name in names):
            if package == "abreast":
                yield module if module in modules else "__init__"


def test_no_modules_import_each_other_in_a_circle():
    files = {path.stem: path for pattern in ("*.py", "*.pyi") for path in (ROOT / "python/abreast").glob(pattern)}
    graph = {module: set(imported_by(path, files)) for module, path in files.items()}
    order = list(graphlib.TopologicalSorter(graph).static_order())
    assert "_numba" in graph["_kernels"]
    assert order.index("_numba") < order.index("_kernels") < order.index("_runtime")


def test_the_readmes_replayed_step_runs(cp, run_script):
    result = run_script(snippets("README.md")[0] + "print(step.replayed > 9990)")
    assert (result.stdout, result.stderr) == ("True\n", "")


def test_the_tutorial_shows_the_scripts_that_are_tested():
    scripts = [(ROOT / f"examples/tutorial/{name}.py").read_text() for name in ("slow", "fast")]
    assert snippets("docs/tutorial.md") == scripts


def test_the_readme_shows_the_quick_start_and_its_output(run_script):
    _, program = snippets("README.md")
    assert program == (ROOT / "examples/python/quick_start.py").read_text()
    assert f"```\n{run_script(program).stdout}```" in (ROOT / "README.md").read_text()


@pytest.mark.parametrize(
    "snippet",
    [
        each
        for page in (
            "concepts",
            "questions",
            "python",
            "urgency",
            "copies",
            "explain",
            "profile",
            "covariance",
            "effects",
        )
        for each in snippets(f"docs/{page}.md")
    ],
)
@pytest.mark.filterwarnings("ignore:No SMs are reserved")
def test_a_snippet_of_the_guide_runs(snippet, monkeypatch):
    monkeypatch.chdir(ROOT)
    add = ab.kernel(
        "__global__ void add(float* to, const float* from, float k) { to[threadIdx.x] += k * from[threadIdx.x]; }"
    )
    exec(
        snippet, {"ab": ab, "np": np, "add": add, "x": ab.array([1, 2, 3, 4], np.float32), "y": ab.zeros(4, np.float32)}
    )


@pytest.mark.parametrize(("number", "library"), list(enumerate(["pycuda", "cuda", "cp", "torch", "core"])))
def test_a_snippet_for_another_library_runs(request, run_script, number, library):
    request.getfixturevalue(library)
    result = run_script('vars(np).setdefault("row_stack", np.vstack)\n' + snippets("docs/libraries.md")[number])
    assert result.returncode == 0, result.stderr


def test_the_example_of_replay_runs(cp, run_script):
    result = run_script(snippets("docs/replay.md")[0])
    calls, replayed = map(int, result.stdout.split())
    assert (replayed, result.stderr) == (997 + calls, "")
