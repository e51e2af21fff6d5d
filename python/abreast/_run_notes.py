"""Lines for the end of `abreast run`'s report."""

import os


def run_folder() -> str:
    """It goes when the command ends."""
    return os.environ.get("ABREAST_RUN_FOLDER", os.devnull)


def note(subject: str, text: str) -> None:
    """They make a sentence. A later note replaces one with the same subject."""
    try:
        with open(os.path.join(run_folder(), f"notes-{os.getpid()}"), "a", encoding="utf-8") as notes:
            print(subject, " ".join(text.split()).rstrip("."), sep="\n", file=notes)
    except OSError:
        pass  # this process has outlived the command
