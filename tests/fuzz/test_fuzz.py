"""Builds the libFuzzer targets of tests/fuzz under ASan and UBSan, and gives each a seeded run.

ISOHEAP_TEST_FUZZ_SECONDS=60 runs each for that long instead, from a new seed.
"""

import os
import struct

import pytest
from harness import ROOT, execute


def record(kind, layout="", *fields, rank=1, offset=8):
    head = (kind | rank << 8 | offset << 18).to_bytes(7, "little")
    return head + struct.pack(f"={layout}", *fields)


def frame(head, payload=b"", tail=b""):
    padding = bytes(len(payload) // 2)
    lengths = struct.pack("=4I", *map(len, (head, payload, tail, padding)))
    return lengths + padding + head + payload + tail


WIDE, FAR = 0x20, 0x80
BASE = ["base/own_calls.c", "base/log.c", "base/os.c", "base/size.c", "base/status.c",
        "base/annotate.c", "tests/fuzz/no_routines.c"]
TCP_LINK = [*sorted(ROOT.glob("transport/tcp/*.c")),
            "transport/host.c", "transport/motion.c", "transport/site.c", "base/secret.c"]

# The sources beside the target's own, the first inputs, and the number of runs.
TARGETS = {
    "size": (
        ["base/size.c"],
        [b"192M", b" .1875 GiB\r", b"+2.1e-8t", b"9223372036854775807 bytes", b"1." + b"9" * 30],
        30000,
    ),
    "allocator": (
        ["heap/allocator.c", "heap/bins.c", "heap/bitset.c", *BASE,
         "tests/unit/allocator_model.c"],
        [bytes([255, 12, *range(0, 200, 3)])],
        3000,
    ),
    "tcp_framing": (
        ["transport/tcp/reader.c", *BASE],
        [bytes(8) + frame(b"a") + frame(b"head", b"payload" * 9, b"tail") + frame(b"bc", b"d")],
        50000,
    ),
    "tcp_handshake": (
        [*TCP_LINK, *BASE, "tests/unit/tcp_job.c", '-DISO_UCX_FOLDER=""', "-lsodium"],
        [b"\x00", b"\xff", *(bytes([start, way, at, 1]) for start in (6, 201) for way in (0, 1)
                             for at in range(0, 132, 4))],
        1000,
    ),
    "wire": (
        ["transport/decode.c", "base/memory.c", "tests/unit/wire_model.c"],
        [record(WIDE), record(1, "I", 1), record(WIDE + 4, "Q", 1) * 30, record(11, "II", 1, 2),
         record(FAR + WIDE + 12, "QQ", 16, 1, offset=1), record(16, "I3s", 3, b"abc"),
         record(17, "I", 17000), record(18, "IQI4s", 4, 16, 2, b"abcd"),
         record(19, "IQI", 32, 24, 8), record(20, "I", 65536, rank=0)],
        20000,
    ),
}


@pytest.mark.parametrize("name", TARGETS)
def test_target_agrees_with_its_oracle(name, tmp_path):
    sources, inputs, runs = TARGETS[name]
    execute(["clang", "-std=c17", "-D_GNU_SOURCE", "-O1", "-g", "-I.", "-o", tmp_path / name,
             "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all",
             f"tests/fuzz/{name}.c", "base/assert.c", *sources], cwd=ROOT).ok()
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    for index, data in enumerate(inputs):
        (corpus / str(index)).write_bytes(data)

    seconds = int(os.environ.get("ISOHEAP_TEST_FUZZ_SECONDS", 0))
    length = [f"-max_total_time={seconds}"] if seconds else ["-seed=1", f"-runs={runs}"]
    result = execute([tmp_path / name, *length, "-max_len=512", "-timeout=20", corpus],
                     cwd=tmp_path, timeout=seconds + 120).ok()
    summary = result.err.splitlines()[-1]
    print(summary)
    assert summary.startswith("Done ")
