import gzip
import io
import pickle
import random
import sys

import pytest

from bounds.errors import InputError
from bounds.ir import Source, dump_folder_files, read_source, source

TEXT = 'module attributes {note = "é"} {\n}\n'


def read_bytes(tmp_path, data):
    path = tmp_path / "dump.anything"
    path.write_bytes(data)
    return read_source(str(path))


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_encodings(tmp_path, encoding, newline, compress):
    assert read_bytes(tmp_path, compress(TEXT.replace("\n", newline).encode(encoding))).text == TEXT


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(TEXT.encode()))))
    read = read_source("-")
    assert (read.name, read.text) == ("<stdin>", TEXT)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf \n", "empty"),
        (random.Random(0).randbytes(500), "binary"),
        (b"ML\xefR\x0dMLIR22\0", "bytecode.*mlir-opt"),
        (gzip.compress(TEXT.encode(), mtime=0)[:-9], "truncated"),
        (b"// note\n$region0: #{gather.1}\n", "back end.*post-finalize-llo"),
        (b"   0x1   :  { %8 = sst [smem:[#allocation5]] %s0 }\n", "back end.*post-finalize-llo"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(tmp_path, data, cause):
    with pytest.raises(InputError, match=rf"dump\.anything: .*{cause}"):
        read_bytes(tmp_path, data)


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_the_size_limit_holds_after_decompression(tmp_path, monkeypatch, compress):
    monkeypatch.setattr(source, "MAX_FILE_BYTES", 1000)
    assert len(read_bytes(tmp_path, compress(b"x" * 1000)).text) == 1000
    with pytest.raises(InputError, match="larger than the limit"):
        read_bytes(tmp_path, compress(b"x" * 1001))


@pytest.mark.parametrize("read", [read_source, dump_folder_files])
def test_missing_and_empty_paths(tmp_path, read):
    with pytest.raises(InputError, match="cannot read"):
        read(str(tmp_path / "missing"))
    with pytest.raises(InputError, match="folder"):
        read(str(tmp_path))


def test_sources_pickle_and_quote_their_lines():
    copy = pickle.loads(pickle.dumps(Source("a.mlir", "one\n  two words\n")))
    assert [copy.line(number) for number in (0, 2, 9)] == ["", "  two words", ""]
    assert str(copy.error("wrong", 2, 7)) == "a.mlir:2:7: wrong\n  two words\n      ^"


def test_a_dump_folder_gives_the_best_file_of_each_kernel(tmp_path):
    mosaic = tmp_path / "mosaic"
    mosaic.mkdir()
    best = ["99-0018-mosaic-dump-anonymous-post-finalize-llo.txt", "100-0001-mosaic-dump-anonymous-original.txt"]
    others = [
        "98-0000-mosaic-dump-anonymous-post-deserialization.txt",
        "99-0001-mosaic-dump-anonymous-original.txt",
        "99-0015-mosaic-dump-anonymous-post-lower-to-llo.txt",
        "101-gather.1-02-original.txt",
    ]
    for name in best + others:
        (mosaic / name).touch()
    assert dump_folder_files(str(tmp_path)) == dump_folder_files(str(mosaic)) == [str(mosaic / name) for name in best]
