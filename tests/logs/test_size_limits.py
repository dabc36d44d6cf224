"""What exceeds a stated limit is refused at once, and what is within them costs in proportion."""

import gzip
import io
import json
import time
import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.io import savemat

import adr

from support.sample_log import HEADER, chain_urdf, read, table

MEBIBYTE = 2**20


def cost(work):
    """Return the CPU seconds and the peak of the bytes allocated, each from a run of its own."""
    start = time.process_time()
    work()
    seconds = time.process_time() - start
    tracemalloc.start()
    try:
        work()
        return seconds, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def assert_refused_cheaply(work, message):
    def refused():
        with pytest.raises(adr.InputError, match=message):
            work()

    seconds, peak = cost(refused)
    assert seconds < 2
    assert peak < 100 * MEBIBYTE


def saved(save, *arguments, **options):
    save(file := io.BytesIO(), *arguments, **options)
    return file.getvalue()


def parquet_of(rows):
    return saved(lambda file: pq.write_table(pa.table({"time": np.zeros(rows, np.int8)}), file))


TOO_LARGE = {
    "a wide CSV": (
        lambda: table(HEADER + ",x" * 200_000, lambda i: [i] * 200_003),
        "10,000 columns",
    ),
    "a wide CSV with long names": (
        lambda: ",".join(f"some_signal_{index}" for index in range(200_000)),
        "10,000 columns",
    ),
    "a long list in a cell": (lambda: f'{HEADER}\n0,0,"{[0] * 20_000}"', "10,000 columns"),
    "a long CSV": (lambda: HEADER + "\n0,0,0" * 2_000_001, "2,000,000 rows"),
    "JSON with many keys": (
        lambda: json.dumps([{f"k{i}": 0} for i in range(60_000)]),
        "10,000 columns",
    ),
    "JSON with many constants": (
        lambda: json.dumps(
            {**dict.fromkeys(map("k{}".format, range(30_000)), 0), "time": [0] * 30_000}
        ),
        "10,000 columns",
    ),
    "gzip": (lambda: gzip.compress(bytes(MEBIBYTE)) * 2000, "128 MiB"),
    "npz": (lambda: saved(np.savez_compressed, t=np.zeros(130 * MEBIBYTE, np.int8)), "128 MiB"),
    "mat": (
        lambda: saved(savemat, {"t": np.zeros(130 * MEBIBYTE, np.int8)}, do_compression=True),
        "128 MiB",
    ),
    "Parquet": (lambda: parquet_of(2_000_001), "2,000,000 rows"),
    "many episodes": (
        lambda: table(f"{HEADER},episode", lambda i: (0, 0, 0, i), 10_001),
        "10,000 episodes",
    ),
}


@pytest.mark.parametrize(("make", "message"), TOO_LARGE.values(), ids=TOO_LARGE)
def test_a_log(make, message):
    content = make()
    assert_refused_cheaply(lambda: read(content), message)


def test_a_config(tmp_path):
    (tmp_path / "config.yaml").write_text("seed: 1\n" + "# a comment\n" * 5_000_000)
    assert_refused_cheaply(lambda: adr.load_config(tmp_path / "config.yaml"), "may take 1 MiB")


@pytest.mark.parametrize(("links", "message"), [(3000, "256 links"), (30_000, "may take 4 MiB")])
def test_a_urdf(make_config, tmp_path, links, message):
    (tmp_path / "snake.urdf").write_text(chain_urdf([f"joint{index}" for index in range(links)]))
    assert_refused_cheaply(lambda: make_config(robot={"urdf": "snake.urdf"}), message)


def json_with_constants(size):
    rows = [{"time": i / 100, "hinge.command": 0, "hinge.position": i} for i in range(size)]
    return json.dumps({**dict.fromkeys(map("k{}".format, range(size)), 0), "rows": rows})


@pytest.mark.parametrize(
    "make",
    [json_with_constants, lambda size: table(HEADER, lambda i: (i / 100, 0, i), 5 * size)],
    ids=["JSON", "CSV"],
)
def test_ten_times_the_size_takes_about_ten_times_the_memory(make):
    small, large = (cost(lambda text=make(size): read(text))[1] for size in (900, 9000))  # noqa: B008
    assert large < 13 * small
