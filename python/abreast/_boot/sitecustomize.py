"""`abreast run` puts this folder on PYTHONPATH, so every Python that the program starts runs this, of any version."""

import os
import sys


def _start():  # type: () -> None  # noqa: ANN202, since Python 2 reads this too
    folder = os.path.dirname(__file__)
    sys.path[:] = [each for each in sys.path if each != folder]
    if sys.version_info >= (3, 10) and "_abreast_run" not in sys.modules:
        # The package's few modules for this, without the tenth of a second that importing it takes.
        package = sys.modules["_abreast_run"] = type(sys)("_abreast_run")
        package.__path__ = [os.path.dirname(os.path.realpath(folder))]
        __import__("_abreast_run._run")

    # This file has hidden any other of its name.
    own = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        sys.modules["sitecustomize"] = own
        if "sitecustomize" not in str(error):
            raise


_start()
