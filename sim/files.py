"""Decoding the text of a file, and writing files so that a failure keeps the old ones."""

import math
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from .errors import InputError

PathLike = str | os.PathLike[str]

# The documented encodings, by rank. A text is often as plausible in several, and the lowest
# rank then wins. Latin-1 takes the five bytes that Windows-1252 leaves undefined.
_BYTE_ENCODINGS = {"utf_8": 0, "cp1252": 1, "latin_1": 2}
_ENCODINGS = {**_BYTE_ENCODINGS, "utf_16": 0, "utf_32": 0, "utf_16_le": 3, "utf_16_be": 3}
# charset-normalizer rates a sample by how much it looks like prose, which tables of symbols and
# names in other code pages do not. So in the sample that it gets, line feeds replace the bytes that
# say nothing of a character's width: all but zeros and a byte order mark.
_SAMPLE_BYTES = 512
_ORDINARY_BYTE = re.compile(rb"(?s)[\x01-\xfd]|(?<=....)[\xfe\xff]")
_SLIGHT_MESS = 0.5  # One stray zero in 16 characters, which says nothing of their width either.


def decode_text(data: bytes) -> str:
    """Decode UTF-8, UTF-16, UTF-32 or Windows-1252, and drop any byte order mark.

    Line ends are kept. Bytes that are text in none of these raise an InputError, which the
    caller should put the file's name before.
    """
    text = data.decode(find_encoding(data))
    if "\0" in text:
        raise InputError("not text in UTF-8, UTF-16, UTF-32 or Windows-1252; save it as UTF-8")
    return text.removeprefix("\ufeff")


def find_encoding(data: bytes, *, may_be_wide: bool = True) -> str:
    """Name the codec that decodes `data` best. Without `may_be_wide`, it is not UTF-16 or 32."""
    from charset_normalizer import from_bytes  # Most commands read no text.

    sample = _ORDINARY_BYTE.sub(b"\n", data[: min(len(data) // 2 * 2, _SAMPLE_BYTES)])
    matches = from_bytes(
        sample + data,  # Only the sample is rated, but an encoding must decode all the bytes.
        steps=1,
        chunk_size=len(sample),
        cp_isolation=list(_ENCODINGS if may_be_wide else _BYTE_ENCODINGS),
        threshold=math.inf,  # A lower one would judge a table by its header alone.
        language_threshold=math.inf,  # The sample is in no language.
        preemptive_behaviour=False,  # A cell that says "encoding: latin1" declares nothing.
    )
    ranked = (
        (max(match.chaos, _SLIGHT_MESS), _ENCODINGS[codec], codec)
        for match in matches
        for codec in match.could_be_from_charset
    )
    return min(ranked)[-1]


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
