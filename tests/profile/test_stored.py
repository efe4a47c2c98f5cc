"""Profiles that earlier releases wrote keep their meaning, and keep opening.

stored/0.1.0.json is what that release wrote for known.c on 2+1 PEs. It never changes.
"""

import json

import pytest
from harness import TESTS, build, run
from support.browser import DATA, Rendered

PROFILE = json.loads((TESTS / "profile" / "stored" / "0.1.0.json").read_text())


def shape(value, path=""):
    """Every place in a JSON value with its type. The elements of a list share one place."""
    places = {(path, type(value).__name__)}
    if isinstance(value, dict):
        places = places.union(*(shape(item, f"{path}.{key}") for key, item in value.items()))
    if isinstance(value, list):
        places = places.union(*(shape(item, f"{path}[]") for item in value))
    return places


def test_profile_keeps_every_key_of_format_1_with_its_type(tmp_path):
    run(build("profile/known.c"), "2+1", env={"ISOHEAP_PROFILE": tmp_path / "run.json"}).ok()
    profile = json.loads((tmp_path / "run.json").read_text())
    paths = {path for path, _ in shape(PROFILE)}
    assert profile["format"] == 1
    assert {place for place in shape(profile) if place[0] in paths} == shape(PROFILE)
    for name in "pes", "routines", "message_sizes":
        assert all(entry.keys() >= PROFILE[name][0].keys() for entry in profile[name])


@pytest.mark.browser
def test_page_draws_a_stored_profile(tmp_path):
    page = tmp_path / "run.html"
    run(build("profile/known.c"), "alone", env={"ISOHEAP_PROFILE": page}).ok()
    page.write_text(DATA.sub(lambda _: json.dumps(PROFILE), page.read_text("utf-8")), "utf-8")
    shown = Rendered(page)
    assert {"3 PEs", "on 2 hosts", "over 660 calls"} <= set(shown.texts("summary"))
    calls = {row[0]: row[3] for row in shown.rows("routines")}
    assert (calls["shmem_long_p"], calls["shmem_getmem"]) == ("600", "3")
    assert shown.rows("sizes")[1] == ["8 to 15 B", "624", "98%"]
    assert not any(word in " ".join(shown.texts(part)) for word in ("NaN", "undefined")
                   for part in ("summary", "findings", "routines", "sizes"))
