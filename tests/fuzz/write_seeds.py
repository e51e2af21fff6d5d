"""Writes the fuzzer's first inputs: a small trace of each cause in each format. Usage: write_seeds.py FOLDER"""

import gzip
import sys
from pathlib import Path

TESTS = Path(__file__).parents[1]
sys.path.insert(0, str(TESTS / "python/explain"))
import programs  # noqa: E402
from simulated import write_kineto, write_nsight  # noqa: E402

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for make in programs.ALL:
    program = make(False, 2, 30 if make is programs.host_sync__polling else 300)
    write_kineto(folder / f"{make.__name__}.json", program)
    (folder / f"{make.__name__}.sqlite").unlink(missing_ok=True)
    write_nsight(folder / f"{make.__name__}.sqlite", program)
for path in [*TESTS.glob("traces/*/*.gz"), *TESTS.parent.glob("examples/traces/*.gz")]:
    (folder / f"{path.parent.name}-{path.stem}").write_bytes(gzip.decompress(path.read_bytes()))
(folder / "spool").write_bytes((TESTS / "traces/formats/spool").read_bytes())
(folder / "zipped").write_bytes(gzip.compress((folder / "starved.json").read_bytes()))
(folder / "utf-16").write_text((folder / "starved.json").read_text(), "utf-16")
