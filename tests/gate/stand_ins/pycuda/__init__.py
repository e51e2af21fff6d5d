"""As much of PyCUDA's way of launching as the logging driver needs."""

import os

VERSION_TEXT = os.environ.get("PYCUDA_VERSION", "2026.1")
VERSION = tuple(map(int, VERSION_TEXT.split(".")))
