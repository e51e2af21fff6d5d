"""Where the frozen releases are."""

import hashlib
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
RELEASES = sorted(path for path in HERE.glob("[0-9]*") if path.is_dir())


def in_each_release(pattern):
    found = [path for release in RELEASES for path in sorted(release.glob(pattern))]
    assert found, f"No release has {pattern}."
    return found


def label(path):
    return str(path.relative_to(HERE))


def digests(release):
    """As sha256sum writes them."""
    files = (path for path in sorted(release.rglob("*")) if path.is_file() and "__pycache__" not in path.parts)
    return "".join(
        f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.relative_to(release)}\n"
        for path in files
        if path.name != "SHA256SUMS"
    )
