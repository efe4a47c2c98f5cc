"""The rule by which batches leave, as the profile's counters show them."""

import json

import pytest
from harness import build, run


def counters(folder, scene, layout="1+1"):
    path = folder / "run.json"
    job = run(build("network/pacing.c"), layout, scene, env={"ISOHEAP_PROFILE": path}).ok()
    assert job.messages == []
    return json.loads(path.read_bytes())["network"]


@pytest.mark.parametrize("kind", ["puts", "messages"])
def test_an_operation_after_a_wait_leaves_alone(tmp_path, kind):
    assert 200 <= counters(tmp_path, f"lone_{kind}")["batches"]["alone"] <= 202


@pytest.mark.parametrize("kind", ["puts", "messages"])
def test_a_stream_fills_its_batches(tmp_path, kind):
    batches = counters(tmp_path, f"stream_of_{kind}")["batches"]
    assert batches["full"] > 0 and sum(batches.values()) < 500_000 / 200


def test_every_record_is_counted(tmp_path):
    assert 500_000 <= counters(tmp_path, "stream_of_puts")["records"] < 501_000


def test_a_job_on_one_host_counts_nothing(tmp_path):
    network = counters(tmp_path, "stream_of_puts", "2")
    assert set(network.pop("batches").values()) == set(network.values()) == {0}
