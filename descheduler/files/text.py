"""Text files, in the encodings and line endings that editors and shells leave behind."""

import codecs
import sys
from contextlib import nullcontext
from pathlib import Path

from descheduler.errors import InputError

# UTF-32 comes first, since its little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: str | Path, limit_bytes: int, what: str) -> str:
    """The file's text, with `\\n` line ends. `-` is standard input. `what` names the file's role in messages."""
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else Path(path).open("rb") as file:
            data = file.read(limit_bytes + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot read the {what}: {getattr(error, 'strerror', None) or error}") from None
    if len(data) > limit_bytes:
        raise InputError(f"{path}: the {what} is larger than the limit of {limit_bytes / 2**20:g} MiB")
    return decode_text(data, str(path))


def encoding_of(start: bytes) -> str:
    """The codec for a file that starts with these bytes. It drops the byte-order mark, if there is one."""
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    # YAML, JSON and XML all start with an ASCII character, so a zero byte gives away UTF-16 without a mark.
    if len(start) >= 2 and start[:2].count(0) == 1:
        return "utf-16-be" if start[0] == 0 else "utf-16-le"
    return "utf-8-sig"


def decode_text(data: bytes, name: str) -> str:
    encoding = encoding_of(data[:4])
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        if encoding != "utf-8-sig":
            raise InputError(f"{name}: starts as {encoding.upper()} but is not; save it as UTF-8") from None
        # A Windows code page. Kubernetes names are ASCII, so a wrong guess can only touch comments and notes.
        text = data.removeprefix(codecs.BOM_UTF8).decode("cp1252", errors="replace")
    if "\0" in text:
        raise InputError(f"{name}: not a text file; if it is compressed, unpack it first")
    # Files that were joined with `cat` keep a byte-order mark at the start of each part.
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n")
