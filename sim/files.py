"""Writing files so that a failure leaves the old ones as they were."""

import os
import secrets
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from .errors import InputError

PathLike = str | os.PathLike[str]


def write_file(path: PathLike, content: str | bytes) -> None:
    """Write one file atomically. Missing folders are made."""
    write_files({Path(path): content})


def write_files(contents: Mapping[Path, str | bytes]) -> None:
    """Write several files, replacing none of them until all are safely on disk."""
    staged: list[tuple[Path, Path, Path]] = []
    try:
        for path, content in contents.items():
            data = content.encode() if isinstance(content, str) else content
            check_writable(path)
            if path.exists() and not path.is_file():
                path.write_bytes(data)  # A pipe or a device must not be replaced.
                continue
            target = Path(os.path.realpath(path))
            target.parent.mkdir(parents=True, exist_ok=True)
            draft = target.with_name(f".threshnet-{secrets.token_hex(6)}.tmp")
            staged.append((path, draft, target))
            with draft.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
        for path, draft, target in staged:  # noqa: B007 - `path` names the file that failed
            draft.replace(target)
    except OSError as error:
        raise _cannot_write(path, error.strerror or str(error)) from error
    finally:
        for _, draft, _ in staged:
            with suppress(OSError):
                draft.unlink()


def check_writable(path: PathLike, sources: Iterable[PathLike | None] = ()) -> None:
    """Refuse a path that plainly cannot be written, before any long work that would be lost.

    It must also be none of `sources`, the files that the work reads.
    """
    path = Path(path)
    try:
        if path.is_dir():
            raise _cannot_write(path, "it is a folder")
        if path.exists():
            if any(
                source and Path(source).is_file() and path.samefile(source) for source in sources
            ):
                raise _cannot_write(path, "it is an input")
            if not os.access(path, os.W_OK):
                raise _cannot_write(path, "it is read-only")
            return
        folder = next(parent for parent in path.absolute().parents if parent.exists())
    except OSError as error:
        raise _cannot_write(path, error.strerror or str(error)) from error
    if not folder.is_dir():
        raise _cannot_write(path, f"{folder} is not a folder")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise _cannot_write(path, f"{folder} is read-only")


def _cannot_write(path: Path, reason: str) -> InputError:
    return InputError(f"cannot write {path}: {reason}; choose another place")
