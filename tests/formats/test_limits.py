"""Each limit that docs/reference/input.md states, from both sides where that is cheap."""

import io
import json
import struct
from zipfile import ZipFile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from judgekit import InputError, read_rubric
from judgekit.formats.read import read
from tests.support.helpers import write


def nested(levels):
    return '{"item": 1, "a": ' + "[" * (levels - 1) + "]" * (levels - 1) + "}"


def test_nesting_in_json():
    assert len(read(write("t.json", nested(100)))) == 1
    for levels in 101, 100_000:
        with pytest.raises(InputError, match="limit of 100 levels"):
            read(write("t.json", nested(levels)))


@pytest.mark.parametrize(
    "text",
    ["a = " + "[" * 101 + "]" * 101, "a = " + "[" * 9999, "a." * 200_000 + "a = 1"],
    ids=["lists", "open lists", "dotted key"],
)
def test_nesting_in_toml(text):
    with pytest.raises(InputError, match="limit of 100 levels"):
        read_rubric(write("r.toml", text))


@pytest.mark.parametrize(
    ("reader", "size", "limit"), [(read, 1 << 30, "1 GiB"), (read_rubric, 16 << 20, "16 MiB")]
)
def test_size(reader, size, limit):
    with (path := write("large", "")).open("wb") as file:
        file.truncate(size + 1)
    with pytest.raises(InputError, match=f"over the limit of {limit}"):
        reader(path)
    path.unlink()


def test_what_is_piped_in(monkeypatch):
    monkeypatch.setattr("judgekit.formats.opening.MAX_BYTES", 1 << 20)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(pipe := io.BytesIO(b"a" * (9 << 20))))
    with pytest.raises(InputError, match="piped in is over the limit"):
        read("-")
    assert pipe.tell() < 9 << 20


def test_sparse_rows_count_as_the_table_that_they_fill():
    rows = ({"item": at, f"r{at % 4900}": 1} for at in range(41_000))
    with pytest.raises(InputError, match="limit is 200,000,000"):
        read(write("t.jsonl", "\n".join(map(json.dumps, rows))))


def test_parquet_that_stores_a_value_once(monkeypatch):
    monkeypatch.setattr("judgekit.formats.parquet.MAX_BYTES", 1 << 20)
    for column in ["x" * 1000] * 2000, pa.array(["x" * 1000] * 2000).dictionary_encode():
        pq.write_table(pa.table({"text": column}), "t.parquet")
        with pytest.raises(InputError, match="when unpacked, is over the limit"):
            read("t.parquet")


def test_a_zipped_log_is_refused_by_its_stated_size():
    with ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("header.json", "{}")
        archive.writestr("samples/1_epoch_1.json", "{}")
    raw = bytearray(file.getvalue())
    struct.pack_into("<I", raw, raw.rindex(b"PK\x01\x02") + 24, (1 << 30) + 1)
    with pytest.raises(InputError, match="when unpacked, is over the limit of 1 GiB"):
        read(write("t.eval", bytes(raw)))
