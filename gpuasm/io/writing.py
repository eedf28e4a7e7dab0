"""Writes labels. A file is replaced whole or not at all."""

import json
import os
import shutil
import stat
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any

from ..backends import to_host
from ..inputs.ids import from_numpy, is_text
from ..optional import arrow_csv, pa, pc, pq
from .streams import COMPRESSORS, suffix_of

OUTPUT_FORMATS = ("csv", "tsv", "parquet", "json")
ROWS_PER_WRITE = 2**16

_SUFFIXES = {"": "csv", ".txt": "csv", ".tab": "tsv", ".pq": "parquet"} | {f".{name}": name for name in OUTPUT_FORMATS}


def output_format(path: str | os.PathLike[str], format: str | None) -> str:
    """The format to write. This also refuses a path that cannot be written, so call it before the work."""
    if format is not None and format not in OUTPUT_FORMATS:
        raise ValueError(f"the output format must be one of {', '.join(OUTPUT_FORMATS)}, not {format!r}")
    if format is None and suffix_of(path) not in _SUFFIXES:
        raise ValueError(
            f"cannot tell the format of {path}; end it in .csv, .tsv, .parquet or .json, "
            "or pass format= (--output-format on the command line)"
        )
    check_writable(path)
    return format or _SUFFIXES[suffix_of(path)]


def check_writable(path: str | os.PathLike[str]) -> None:
    if path == "-":
        return
    target = Path(os.path.expanduser(path))
    if target.is_dir():
        raise ValueError(f"cannot write {path}: it is a folder")
    if not target.resolve().parent.is_dir():
        raise ValueError(f"cannot write {path}: there is no folder {target.parent}")
    if target.exists() and not os.access(target, os.W_OK):
        raise ValueError(f"cannot write {path}: it is read-only")


def file_status(path: str, standard_stream: IO[Any]) -> os.stat_result | None:
    """Of what `path` leads to, if anything. "-" leads to whatever the shell has connected to the stream."""
    with suppress(OSError):
        return os.fstat(standard_stream.fileno()) if path == "-" else os.stat(os.path.expanduser(path))
    return None


def would_change(output: str, source: str) -> bool:
    """Whether writing `output` would change the file or folder that is read as `source`, by whatever names."""
    written, read = file_status(output, sys.stdout), file_status(source, sys.stdin)
    if read is None or not stat.S_ISDIR(read.st_mode):
        return bool(read and written and stat.S_ISREG(read.st_mode) and os.path.samestat(read, written))
    # A new file in a folder of parts would be read as one more part.
    parent = None if output == "-" else os.stat(Path(os.path.expanduser(output)).resolve().parent)
    tree = os.walk(os.path.expanduser(source), followlinks=True)
    found = (file_status(os.path.join(folder, name), sys.stdin) for folder, _, files in tree for name in ("", *files))
    return any(os.path.samestat(one, other) for one in found for other in (written, parent) if one and other)


def _settle(stream: IO[bytes]) -> None:
    stream.flush()
    os.fsync(stream.fileno())


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A stream whose bytes take the place of `path` only once all are on the disk. "-" is standard output."""
    if path == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    target = Path(os.path.expanduser(path))
    if target.exists() and not target.is_file():  # a pipe or a device must not be renamed over
        with open(target, "wb") as stream:
            yield stream
        return
    target = target.resolve()  # a link keeps pointing at the file
    temporary = target.with_name(f".gpuasm-{os.urandom(6).hex()}.tmp")
    try:
        with open(temporary, "xb") as stream:
            if target.exists():
                shutil.copymode(target, temporary)
            yield stream
            _settle(stream)
        temporary.replace(target)
    except OSError as error:
        raise OSError(error.errno, f"cannot write {path}: {error.strerror or error}") from None
    finally:
        temporary.unlink(missing_ok=True)


def compressing(file: IO[bytes], path: str | os.PathLike[str]) -> Any:
    """A context whose stream writes to `file`, compressed if the suffix of `path` says so."""
    compressor = COMPRESSORS.get(Path(path).suffix.lower())
    return compressor.open(file, "wb") if compressor else nullcontext(file)


def write_labels(result: Any, path: str | os.PathLike[str], *, format: str | None = None, escape: bool = True) -> int:
    """Write the columns `node` and `cluster`, and a bipartite graph's `side`. Return how many names were escaped.

    Args:
        result: A clustering.
        path: Where to write, or "-" for standard output. A further .gz, .bz2 or .xz compresses the file.
        format: "csv", "tsv", "parquet" or "json". The default goes by the suffix.
        escape: In CSV and TSV, put an apostrophe before each name that a spreadsheet would run as a formula.

    Example:
        >>> gpuasm.write_labels(gpuasm.cluster("examples/towns.csv"), "labels.csv")
        0
    """
    return write_columns(label_columns(result), path, format, escape)


def label_columns(result: Any) -> dict[str, Any]:
    sides, times = getattr(result, "sides", None), {"time": result.times} if hasattr(result, "times") else {}
    return {"node": result.nodes, **times, "cluster": result.labels} | ({} if sides is None else {"side": sides})


def write_columns(
    columns: Mapping[str, Any],
    path: str | os.PathLike[str],
    format: str | None,
    escape: bool,
    beside: tuple[Path, bytes] | None = None,
) -> int:
    """`write_labels` for any integers and text. `beside` is a second file: neither is replaced unless both can be."""
    format = output_format(path, format)
    arrays, n_escaped = [from_numpy(to_host(column)) for column in columns.values()], 0
    for at, array in enumerate(arrays):
        if escape and format in ("csv", "tsv") and is_text(array) and (risky := _could_be_formula(array)).true_count:
            arrays[at] = pc.if_else(risky, pc.binary_replace_slice(array, 0, 0, "'"), array)
            n_escaped += risky.true_count
    table = pa.Table.from_arrays(arrays, list(columns))
    with replacing(path) as file:
        with compressing(file, path) as stream:
            if format == "parquet":
                pq.write_table(table, stream)
            elif format == "json":
                _write_json(table, stream)
            else:
                _write_delimited(table, stream, "," if format == "csv" else "\t")
        if beside is not None:
            _settle(file)
            with replacing(beside[0]) as second:
                second.write(beside[1])
    return n_escaped


def _could_be_formula(names: Any) -> Any:
    """Names that already start with the escape get one more, so that no two names are written alike."""
    is_number = pc.match_substring_regex(names, r"^[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
    return pc.and_not(pc.match_substring_regex(names, r"^'*[=+\-@\t\r]"), is_number)


def unescape(names: Any) -> Any:
    names = names.cast(pa.large_string())
    bare = pc.utf8_slice_codeunits(names, 1)
    return pc.if_else(pc.and_(pc.starts_with(names, "'"), _could_be_formula(bare)), bare, names)


def _write_json(table: Any, stream: IO[bytes]) -> None:
    stream.write(b"[")
    for start in range(0, len(table), ROWS_PER_WRITE):
        records = json.dumps(table.slice(start, ROWS_PER_WRITE).to_pylist(), ensure_ascii=False)[1:-1]
        stream.write(((", " if start else "") + records).encode())
    stream.write(b"]\n")


def _write_delimited(table: Any, stream: IO[bytes], separator: str) -> None:

    # Arrow quotes all text or none. Plain names go bare, which suits cut, join and awk.
    delicate = r'[,;\t"\r\n]|^[\s#%]|\s$|^$'
    quoted = any(is_text(each) and pc.any(pc.match_substring_regex(each, delicate)).as_py() for each in table.columns)
    stream.write(f"{separator.join(table.column_names)}\n".encode())
    style = "needed" if quoted else "none"
    options = arrow_csv.WriteOptions(
        include_header=False, batch_size=ROWS_PER_WRITE, delimiter=separator, quoting_style=style
    )
    arrow_csv.write_csv(table, stream, options)
