"""A study's folder: a manifest that says what it holds, and the journal of its cells."""

import json
import os
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from filelock import lock_descriptor

from ...sim.errors import InputError, quote
from ...sim.files import PathLike, check_writable, write_file
from .cells import Cell, canonical, cell_key

MANIFEST, JOURNAL = "study.json", "journal.txt"
FORMAT, FORMAT_VERSION = "threshnet-study", 1
# Raise this with any change that gives some cell another result for the same arguments.
# Fingerprints notice most such changes, but not one that shows only in large networks.
RESULTS_VERSION = 1

_LARGEST_MANIFEST = 1 << 24
# A written line is safe at once if the process dies. Only a power cut needs the slow flush.
_FLUSH_SECONDS = 1.0


class _Stamp(msgspec.Struct):
    """The keys that a manifest has in every version of the format."""

    format: str
    version: int


class _Manifest(_Stamp):
    """`probes` is the stored name of the fingerprints' digests."""

    study: dict[str, Any]
    probes: dict[str, Any] = msgspec.field(default_factory=dict)


class _JournalLine(msgspec.Struct):
    task: str
    arguments: dict[str, Any]
    result: Any


class Journal:
    """The file of finished cells: a line for each, with a checksum.

    It is locked against other runs until it is closed or the process ends.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.results: dict[str, Any] = {}
        self._torn = self._unflushed = False
        self._flush_due = 0.0
        # Unbuffered, so that a failed write leaves nothing behind to be tried again on closing.
        self._file = path.open("a+b", buffering=0)
        try:
            # The journal itself is locked, so a run that is killed leaves no lock file behind.
            if not lock_descriptor(self._file.fileno(), blocking=False):
                raise InputError(
                    f"another run is using {path.parent}; wait for it to end, "
                    "or choose another folder"
                )
            self._read()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._file.close()

    def record(self, cell: Cell, result: Any) -> None:
        """Append a result to the file, and add it to `results` as a later run would read it."""
        entry = canonical({"task": cell.task, "arguments": cell.arguments, "result": result})
        line = b"%s %s\n" % (_checksum(entry.encode()), entry.encode())
        rest = b"\n" + line if self._torn else line
        self._torn = True
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            raise self._cannot_write(error) from error
        self._torn, self._unflushed = False, True
        self.results.setdefault(cell.key, json.loads(entry)["result"])

    def flush(self, *, only_if_due: bool = False) -> None:
        """Make what has been recorded safe from a power cut."""
        if not self._unflushed or (only_if_due and time.monotonic() < self._flush_due):
            return
        try:
            os.fsync(self._file.fileno())
        except OSError as error:
            raise self._cannot_write(error) from error
        self._unflushed, self._flush_due = False, time.monotonic() + _FLUSH_SECONDS

    def _cannot_write(self, error: OSError) -> InputError:
        return InputError(
            f"cannot write {self.path}: {error.strerror or error}; "
            "finished work is kept, so make room and run the same command again"
        )

    def _read(self) -> None:
        self._file.seek(0)
        with open(self._file.fileno(), "rb", closefd=False) as lines:
            for line in lines:
                self._accept(line)
                self._torn = not line.endswith(b"\n")

    def _accept(self, line: bytes) -> None:
        """Add a line to `results`, unless it is torn or damaged: its cell is then run again."""
        checksum, _, text = line.rstrip(b"\r\n").partition(b" ")
        if checksum != _checksum(text):
            return
        with suppress(ValueError, msgspec.ValidationError):
            entry = msgspec.convert(json.loads(text), _JournalLine)
            self.results.setdefault(cell_key(entry.task, entry.arguments), entry.result)


def _checksum(text: bytes) -> bytes:
    return b"%08x" % zlib.crc32(text)


@dataclass(frozen=True)
class StudyFolder:
    """A study's folder while a run holds its lock."""

    path: Path
    journal: Journal

    def difference(self, fingerprints: Mapping[str, str]) -> str | None:
        """Say why the stored results would now come out differently, or return None.

        `fingerprints` maps the label of each fingerprint to the digest of its result today.
        """
        if not self.journal.results:
            return None
        manifest = _read_manifest(self.path / MANIFEST)
        if (version := manifest.get("results_version")) != RESULTS_VERSION:
            return f"results version {quote(version)}, now {RESULTS_VERSION}"
        label = self.first_changed(fingerprints)
        return label and f"a small check of {label} has another result"

    def first_changed(self, fingerprints: Mapping[str, str]) -> str | None:
        """The label of the first fingerprint that differs from the stored one."""
        stored = _read_manifest(self.path / MANIFEST).get("probes", {})
        changed = (key for key, found in fingerprints.items() if stored.get(key, found) != found)
        return next(changed, None)

    def adopt(self, fingerprints: Mapping[str, str]) -> None:
        """Record in the manifest how the results that are about to be stored are computed."""
        manifest = _read_manifest(self.path / MANIFEST)
        earlier = manifest.get("probes", {}) if self.journal.results else {}
        digests = {**earlier, **fingerprints}
        updated = manifest | {"results_version": RESULTS_VERSION, "probes": digests}
        if updated != manifest:
            _write_manifest(self.path, updated)


@contextmanager
def open_study(
    folder: PathLike, study: Mapping[str, Any], outputs: Sequence[str]
) -> Iterator[StudyFolder]:
    """Begin or resume `study` in `folder`, and keep other runs out meanwhile.

    `study` is a JSON object that tells this study from others. `outputs` names the files and
    folders that the caller will write there: a new study is refused if one exists already.
    """
    path = Path(folder)
    holds_study(path, study, outputs)  # Before the lock, so that a refusal leaves no file.
    try:
        path.mkdir(parents=True, exist_ok=True)
        journal = Journal(path / JOURNAL)
    except OSError as error:
        raise InputError(
            f"cannot keep a journal in {path}: {error.strerror or error}; choose another folder"
        ) from error
    with closing(journal):
        if not holds_study(path, study, outputs):  # Another run may have got in first.
            manifest = {
                "format": FORMAT,
                "version": FORMAT_VERSION,
                "results_version": RESULTS_VERSION,
                "study": study,
            }
            _write_manifest(path, manifest)
        yield StudyFolder(path, journal)


def holds_study(folder: PathLike, study: Mapping[str, Any], outputs: Sequence[str]) -> bool:
    """Whether `study` was begun in `folder`. Refuses as `open_study` does, but only reads."""
    path = Path(folder)
    for name in (MANIFEST, JOURNAL):
        check_writable(path / name)
    if (path / MANIFEST).exists():
        _check_manifest(path, study)
        return True
    taken = [name for name in outputs if os.path.lexists(path / name)]
    # A run that was killed before it wrote its manifest leaves an empty journal.
    if (path / JOURNAL).exists() and (path / JOURNAL).stat().st_size:
        taken.append(JOURNAL)
    if taken:
        raise InputError(
            f"{path} has no {MANIFEST} but holds {' and '.join(taken)}, which this run would "
            "write over; move what is there, or choose another folder"
        )
    return False


def _write_manifest(path: Path, manifest: Mapping[str, Any]) -> None:
    write_file(path / MANIFEST, json.dumps(manifest, indent=2) + "\n")


def _check_manifest(path: Path, study: Mapping[str, Any]) -> None:
    manifest = _read_manifest(path / MANIFEST)
    if manifest["version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} holds a study in format {manifest['version']}, and this threshnet reads up "
            f"to {FORMAT_VERSION}; upgrade threshnet, or choose another folder"
        )
    found, wanted = manifest["study"], json.loads(canonical(study))
    for key in (*study, *found):
        if found.get(key) != wanted.get(key):
            theirs, ours = (quote(s[key]) if key in s else "the default" for s in (found, wanted))
            raise InputError(
                f"{path} holds a different study, whose {quote(key)} is {theirs} and not {ours}; "
                "ask for that study, or choose another folder"
            )


def _read_manifest(path: Path) -> dict[str, Any]:
    """Check a manifest, and return it as it is, so that rewriting it keeps every key."""
    try:
        if path.is_file() and path.stat().st_size <= _LARGEST_MANIFEST:
            manifest: dict[str, Any] = json.loads(path.read_bytes())
            stamp = msgspec.convert(manifest, _Stamp)
            if stamp.version <= FORMAT_VERSION:
                msgspec.convert(manifest, _Manifest)
            if stamp.format == FORMAT:
                return manifest
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    except (ValueError, RecursionError, msgspec.ValidationError):
        pass
    raise InputError(f"{path} is not the manifest of a threshnet study; choose another folder")
