"""Freezes what the checkout makes public, in a folder named for its version. `make freeze` runs it.

Its arguments are a command that starts Julia with Abreast.jl.
"""

import json
import pickle
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from command_surface import describe_command
from python_surface import describe_abreast
from releases import HERE, ROOT, digests
from stored_samples import covariances, save_trace

import abreast as ab

RELEASE = HERE / ab.__version__
SUFFIXES = {"python": "py", "cpp": "inc", "c": "c", "julia": "jl"}


def write(name, text):
    (RELEASE / name).parent.mkdir(parents=True, exist_ok=True)
    (RELEASE / name).write_text(text)


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def as_json(value):
    """With each innermost list on one line."""
    return re.sub(r"\[\n[^][{}]*\]", lambda found: " ".join(found[0].split()), json.dumps(value, indent=1)) + "\n"


def freeze_programs():
    unwanted = shutil.ignore_patterns("CMakeLists.txt", "__pycache__", "stalled_solver.py", "requirements.txt")
    shutil.copytree(ROOT / "examples", RELEASE / "examples", ignore=unwanted)
    shutil.copytree(ROOT / "julia/Abreast.jl/examples", RELEASE / "examples/julia")
    (printed,) = re.findall(r"```python\n.*?```\s+```\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    write("examples/python/quick_start.out", printed)
    write("examples/quick_start.out", printed.splitlines()[-1])
    for page in sorted(ROOT.glob("docs/*.md")):
        blocks = re.findall(r"```(python|cpp|c|julia)\n(.*?)```(?:\n\n```\n(.*?)```)?", page.read_text(), re.DOTALL)
        for number, (language, text, printed) in enumerate(blocks, 1):
            stem = f"snippets/{page.stem.replace('-', '_')}_{number:02}"
            write(f"{stem}.{SUFFIXES[language]}", text)
            if printed and language == "c":
                write(f"{stem}.out", printed)


def layout_of(header):
    """A program that compiles only with a header that has this one's constants, fields and prototypes."""
    code = re.sub(r"/\*.*?\*/", "", header, flags=re.DOTALL)
    constants = [*dict.fromkeys(re.findall(r"\b(ABREAST_\w+) = ", code)), "ABREAST_FOREVER", "ABREAST_STRUCT(24)"]
    measures = [("ABREAST_INTERFACE", ">="), *((name, "==") for name in constants)]
    typed = []
    for body, struct in re.findall(r"typedef struct \w+ \{(.*?)\} (\w+);", code, re.DOTALL):
        fields = re.findall(r"\s*([^;]+?) (\w+)(\[\d+\])?;", body)
        measures += [(f"sizeof({struct})", ">=" if fields[0][1] == "size" else "==")]
        measures += [(f"offsetof({struct}, {name})", "==") for _, name, _ in fields]
        typed += [f"_Generic(&(({struct}*)0)->{name}, {kind} (*){size}: 1)" for kind, name, size in fields]
    with tempfile.TemporaryDirectory() as folder:
        prints = "".join(f'printf("%llu\\n", (unsigned long long)({each}));' for each, _ in measures)
        Path(folder, "a.c").write_text(f"#include <stdio.h>\n{header}\nint main(void) {{ {prints} }}")
        output_of("cc", f"{folder}/a.c", "-o", f"{folder}/a")
        values = output_of(f"{folder}/a").split()
    facts = [f"{each} {sign} {value}u" for (each, sign), value in zip(measures, values, strict=True)] + typed
    facts += [f"_Generic(({name})0, {kind}: 1)" for kind, name in re.findall(r"typedef (\w+) (\w+);", code)]
    functions = re.findall(r"^([\w *]+?) (abreast_\w+)(\(.*?\));", code, re.DOTALL | re.MULTILINE)
    facts += [f"_Generic(&{name}, {result} (*){' '.join(rest.split())}: 1)" for result, name, rest in functions]
    return "\n".join(
        [
            "#include <abreast/abreast.h>\n",
            *(f'_Static_assert({fact}, "this has changed since it was released");' for fact in facts),
            "\n/* The library must have each of them. */\nvoid (*const volatile functions[])(void) = {",
            *(f"    (void (*)(void)){name}," for _, name, _ in functions),
            "};\n\nint main(void) { return functions[0] == 0 || abreast_interface() < ABREAST_INTERFACE; }\n",
        ]
    )


def freeze_c():
    header = (ROOT / "include/abreast/abreast.h").read_text()
    write("c/abreast/abreast.h", header)
    write("c/layout.c", layout_of(header))
    for name in ("checks.h", "interface_test.c", "capture_test.c", "library.ptx"):
        text = (ROOT / "tests/c_api" / name).read_text()
        # A later library may have more calls, and other words in its messages.
        text = text.replace("abreast_interface() == ", "abreast_interface() >= ")
        write(f"c/{name}", re.sub(r"strstr\((abreast_message\(\w+\)), [^)]*\) != NULL", r"*\1 != 0", text))


def freeze_stored():
    stored = RELEASE / "stored"
    shutil.copytree(ROOT / "tests/traces/formats", stored)
    shutil.copy(ROOT / "tests/traces/profiled/host-sync.json.gz", stored)
    for trace in sorted(stored.iterdir()):
        write(f"stored/{trace.name}.report.json", ab.explain(trace).json())
    save_trace(stored / "saved.json.gz")
    (stored / "covariances.pickle").write_bytes(pickle.dumps(covariances(), protocol=4))


def main():
    if (RELEASE / "SHA256SUMS").exists():
        sys.exit(f"{ab.__version__} is frozen already. Raise the version in CMakeLists.txt first.")
    if not (RELEASE / "surface.cpp").exists():
        sys.exit(f"Write {RELEASE / 'surface.cpp'} first, with a use of each C++ name that is new in this release.")
    for path in RELEASE.iterdir():  # of an attempt that failed
        if path.is_dir():
            shutil.rmtree(path)
    freeze_programs()
    freeze_c()
    freeze_stored()
    extras = (ROOT / "pyproject.toml").read_text().partition("[project.optional-dependencies]")[2].partition("\n[")[0]
    names = describe_abreast(RELEASE / "examples/traces/stalled_solver.json.gz")
    write("python.json", as_json({"extras": re.findall(r"^(\w+) = ", extras, re.MULTILINE), "names": names}))
    write("command.json", as_json(describe_command()))
    write("julia.toml", output_of(*sys.argv[1:], HERE / "julia_surface.jl", ROOT / "docs/julia.md"))
    write("SHA256SUMS", digests(RELEASE))


if __name__ == "__main__":
    main()
