"""Files as people have them (compressed, re-encoded, piped) to plain text."""

from __future__ import annotations

import codecs
import io
import os
import sys

from bounds.errors import InputError
from bounds.ir.limits import MAX_FILE_BYTES
from bounds.ir.text import pattern

USE_INSTEAD = "use the *-post-finalize-llo.txt or *-original.txt file that --xla_mosaic_dump_to=FOLDER writes"

_BYTE_ORDER_MARKS = (  # UTF-32 first: its little-endian mark begins with UTF-16's
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SNIFFED = 4096  # how much of a file's start tells what kind it is
_BACK_END_TEXT = (
    r"(?m)^(?:\$region\d++: #\{|= control target key start| *+#allocation\d++ \[shape"
    r"| *+(?:0x[0-9a-f]++|0) ++(?:[A-Z]{2})?: [ >]*+\{ ++%)"
)


class Source:
    """A named text, with Unix line ends."""

    __slots__ = ("_lines", "name", "text")

    def __init__(self, name: str, text: str) -> None:
        if "\r" in text:
            # Text that went through two Windows conversions ends its lines with two carriage returns.
            text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
        self.name = name
        self.text = text.removeprefix("\ufeff")
        self._lines: list[str] | None = None

    def __reduce__(self) -> tuple[type[Source], tuple[str, str]]:
        return Source, (self.name, self.text)

    def __repr__(self) -> str:
        return f"<Source {self.name}>"

    def line(self, number: int) -> str:
        """The line of that 1-based number, or nothing if there is none."""
        if self._lines is None:
            self._lines = self.text.split("\n")
        return self._lines[number - 1] if 1 <= number <= len(self._lines) else ""

    def error(self, cause: str, line: int, column: int | None = None) -> InputError:
        excerpt = self.line(line)
        if not excerpt.strip():
            return InputError(cause, self.name, line, column)
        return InputError(cause, self.name, line, column or len(excerpt) - len(excerpt.lstrip()) + 1, excerpt)

    def line_at(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1

    def error_at(self, cause: str, offset: int) -> InputError:
        return self.error(cause, self.line_at(offset), offset - self.text.rfind("\n", 0, offset))


def read_source(path: str, is_dump: bool = True) -> Source:
    """Reads a file, or standard input for `-`. The content decides how, not the extension."""
    name = "<stdin>" if path == "-" else path
    data = _within_limit(_read(path, name), name)
    if data.startswith(b"\x1f\x8b"):
        data = _within_limit(_decompress(data, name), name)
    source = Source(name, data.decode(_encoding(data), errors="replace"))
    start = source.text[:_SNIFFED]

    def refuse(what: str, advice: str) -> InputError:
        return InputError(f"this is {what}, not {advice if is_dump else 'a text file of this kind'}", name)

    if data.startswith(b"ML\xefR"):
        raise refuse("MLIR bytecode", f"text; print it with mlir-opt, or {USE_INSTEAD}")
    if is_dump and (not source.text or source.text.isspace()):
        raise InputError("the file is empty", name)
    if "\0" in source.text or start.count("\ufffd") > len(start) // 10:
        raise refuse("binary data", f"MLIR text; {USE_INSTEAD}")
    if pattern(_BACK_END_TEXT).search(start):
        raise refuse("the TPU back end's own text (--xla_jf_dump_to)", f"MLIR; {USE_INSTEAD}")
    return source


def _read(path: str, name: str) -> bytes:
    try:
        if path == "-":
            if sys.stdin is None:
                raise InputError("standard input is closed", name)
            return sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
        if os.path.isdir(path):
            raise InputError("this is a folder, not a file", name)
        with open(path, "rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror or error}", name) from None
    except ValueError as error:  # a path that no file can have
        raise InputError(f"cannot read the file: {error}", name) from None


def _decompress(data: bytes, name: str) -> bytes:
    import gzip
    import zlib

    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            return file.read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"the gzip data is damaged or truncated: {error}", name) from None


def _within_limit(data: bytes, name: str) -> bytes:
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"the text is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB", name)
    return data


def _encoding(data: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows as ASCII with a zero in every other byte.
    even, odd = data[0:16:2], data[1:16:2]
    if odd and all(even) and not any(odd):
        return "utf-16-le"
    if odd and all(odd) and not any(even):
        return "utf-16-be"
    return "utf-8"
