"""Opens a file or standard input, compressed or not, and hands out its text in blocks of whole lines."""

import bz2
import gzip
import io
import lzma
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from ..inputs.advice import Fix, InputError

BLOCK_CHARACTERS = 2**20  # it fits the cache, and gives a small file to several threads
MAX_LINE = 2**20

COMPRESSORS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
_MAGIC = {b"\x1f\x8b": gzip, b"\xfd7zXZ\0": lzma} | {b"BZh%d" % level: bz2 for level in range(1, 10)}

File = str | os.PathLike[str] | IO[bytes]


def name_of(file: File) -> str:
    if isinstance(file, str | os.PathLike):
        return "standard input" if file == "-" else os.fspath(file)
    return str(getattr(file, "name", "the stream"))


def suffix_of(file: File) -> str:
    """The suffix that tells the format, behind any that tells the compression."""
    path = Path(name_of(file).lower())
    return Path(path.stem).suffix if path.suffix in COMPRESSORS else path.suffix


def peek(stream: IO[bytes], size: int) -> bytes:
    head = stream.read(size)
    stream.seek(0)
    return head


@contextmanager
def opened(file: File) -> Iterator[IO[bytes]]:
    """A seekable stream of the uncompressed bytes."""
    with ExitStack() as stack:
        if isinstance(file, str | os.PathLike):
            stream = sys.stdin.buffer if file == "-" else stack.enter_context(open(Path(file).expanduser(), "rb"))
        elif isinstance(file, io.TextIOBase):
            raise TypeError(f"expected a path or a file opened in binary mode, not a {type(file).__name__}")
        else:
            stream = file
        if not stream.seekable() or stream.tell():
            stream = io.BytesIO(stream.read())
        head = peek(stream, 6)
        compressor = next((module for magic, module in _MAGIC.items() if head.startswith(magic)), None)
        if compressor is None:
            yield stream
            return
        try:
            yield stack.enter_context(compressor.open(stream))
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            raise ValueError(f"the {compressor.__name__} data is truncated or damaged ({error})") from None


@contextmanager
def blaming(file: File) -> Iterator[None]:
    """Put the file's name before any complaint about its contents."""
    try:
        yield
    except InputError as error:
        error.file = error.file or name_of(file)
        raise
    except ValueError as error:
        raise ValueError(f"{name_of(file)}: {error}") from None


@contextmanager
def damage_to(format_name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # on a damaged file these libraries raise anything from KeyError to MemoryError
        raise ValueError(f"cannot read this as {format_name}: {error}") from None


def text_blocks(stream: IO[bytes], encoding: str, max_line: int = MAX_LINE) -> Iterator[bytes]:
    """The text as UTF-8 without a byte-order mark. Every line, the last too, ends in one line feed."""
    text = io.TextIOWrapper(stream, encoding)
    # Reading in blocks stops at the first sign of a binary or endless file.
    try:
        block = text.read(BLOCK_CHARACTERS).removeprefix("\ufeff")
        while block:
            block += text.readline(max_line + 2)
            if "\0" in block:
                raise UnicodeError("it holds a zero byte")
            if '"' in block and block.count('"') % 2:
                block += _rest_of_quoted_value(text, max_line)
            if len(block) - block.rfind("\n", 0, -1) > max_line + 2:  # the other lines fit in a block
                raise ValueError(f"a line is longer than the limit of {max_line:,} characters")
            yield (block if block.endswith("\n") else block + "\n").encode()
            block = text.read(BLOCK_CHARACTERS)
    except UnicodeError as error:
        raise InputError(
            f"this is not text in {encoding} ({getattr(error, 'reason', error)}): it is binary, or in another encoding",
            Fix("If Windows saved it as ANSI or plain CSV", {"encoding": "cp1252"}),
            Fix("If Windows saved it as Unicode", {"encoding": "utf-16"}),
        ) from None
    finally:
        if not stream.closed:
            text.detach()


def whole_text(stream: IO[bytes], encoding: str, max_line: int = 2**30) -> bytes:
    """For formats that allow a whole file on one line."""
    return b"".join(text_blocks(stream, encoding, max_line))


def _rest_of_quoted_value(text: IO[str], max_line: int) -> str:
    """The lines up to the next unpaired quote, so that a value with line breaks is not cut in two."""
    rest = io.StringIO()
    while rest.tell() < MAX_LINE and rest.write(line := text.readline(max_line + 2)) and not line.count('"') % 2:
        pass
    return rest.getvalue()
