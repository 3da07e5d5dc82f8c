"""Writing to files and to the terminal, with nothing left half done."""

import json
import os
import secrets
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from pycare.core.errors import InputError, PycareWarning, warn


def write_files(contents: Mapping[Path, bytes]) -> None:
    """Write every file beside its place, and only then put them in place of the old ones."""
    drafts: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            target = Path(os.path.realpath(path))
            if not _can_be_replaced(path, target.parent):
                path.write_bytes(content)
                continue
            draft = drafts[target] = target.with_name(f".pycare-{secrets.token_hex(8)}")
            draft.touch(exist_ok=False)
            if target.exists():
                shutil.copymode(target, draft)
            draft.write_bytes(content)
        for path, draft in drafts.items():
            draft.replace(path)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write to {str(path)!r}: {error.strerror}") from error
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def _can_be_replaced(path: Path, folder: Path) -> bool:
    """False for a pipe or a device, and in a folder that takes no new file."""
    return (path.is_file() or not path.exists()) and os.access(folder, os.W_OK)


def show(text: str, kind: str) -> None:
    """Print text of this format, with escapes for what the terminal's encoding lacks."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    try:
        text.encode(encoding)
    except UnicodeEncodeError:
        if kind == "json":
            text = json.dumps(json.loads(text), indent=2) + "\n"
        elif kind == "html":
            text = text.encode("ascii", "xmlcharrefreplace").decode()
        else:
            text = text.encode(encoding, "backslashreplace").decode(encoding)
            warn(f"characters outside {encoding} are escaped; --output writes UTF-8", PycareWarning)
    try:
        print(text, end="", flush=True)
    except OSError:  # keep Python from trying again, and complaining, at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise
