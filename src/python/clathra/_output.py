"""Writes files whole or not at all."""

import contextlib
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from clathra.errors import InvalidInputError


def check_writable(outputs: Sequence[str], inputs: Sequence[str]) -> None:
    """Finds what would keep the outputs from being written. A missing folder is made, as PyCBC does."""
    taken = [Path(path).resolve() for path in inputs]
    for path in outputs:
        with _writing(path) as target:
            if target in taken:
                raise InvalidInputError(f"{path} is named as an output, and also as an input or as another output")
            taken.append(target)
            target.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=target.parent).close()


def write_whole(path: str, content: bytes | memoryview) -> None:
    """An existing file is replaced only once the new one is complete. A symbolic link stays one."""
    with _writing(path) as target:
        temporary = target.with_name(f".clathra-{secrets.token_hex(8)}")
        try:
            with open(temporary, "xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, temporary)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)


@contextlib.contextmanager
def _writing(path: str) -> Iterator[Path]:
    """The file that `path` leads to. Errors name `path`, and not a temporary file."""
    try:
        target = Path(path).resolve()
        # Renaming would replace a protected file, or a device.
        if path.endswith(os.sep) or (target.exists() and not (target.is_file() and os.access(target, os.W_OK))):
            raise InvalidInputError(f"{path} cannot be replaced: it is read-only, or not a regular file")
        yield target
    except OSError as error:
        raise OSError(error.errno, f"cannot be written: {error.strerror}", path) from None
