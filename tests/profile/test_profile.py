"""ISOHEAP_PROFILE: the counts, every way for a job to end, and the page in a browser."""

import json
import os
import re
import shlex
import shutil

import pytest

from harness import TESTS, build, execute, run
from support.browser import DATA, Rendered

LAYOUTS = ["3", "2+1"]
MS = 10**6


def scenes():
    return build("profile/scenes.c")


def profile_of(folder, program, layout, *args, status=0):
    path = folder / "run.json"
    job = run(program, layout, *args, env={"ISOHEAP_PROFILE": str(path)}, timeout=60)
    assert job.status == status, job.err
    assert not job.messages
    return json.loads(path.read_bytes())


def page_of(folder, program, layout, *args):
    path = folder / "run.html"
    run(program, layout, *args, env={"ISOHEAP_PROFILE": str(path)}, timeout=60).ok()
    return path


def routine(profile, name):
    (found,) = (entry for entry in profile["routines"] if entry["name"] == name)
    return found


def ring(*volumes):
    """The traffic of PEs that each send to the next."""
    n = len(volumes)
    return [[volumes[pe] * (to == (pe + 1) % n) for to in range(n)] for pe in range(n)]


@pytest.mark.parametrize("layout, check", [("3", "0"), ("2+1", "0"), ("3", "1")])
def test_every_call_and_byte_is_counted_once(tmp_path, layout, check):
    program = build("profile/known.c")
    env = {"SHMEM_SYMMETRIC_SIZE": "16M", "ISOHEAP_CHECK": check}
    path = tmp_path / "run.json"
    run(program, layout, env={"ISOHEAP_PROFILE": path, **env}, timeout=60).ok()
    profile = json.loads(path.read_bytes())

    assert (profile["format"], profile["n_pes"], profile["command"]) == (1, 3, [str(program)])
    assert {r["name"]: (r["calls"], r["bytes"]) for r in profile["routines"]} == {
        "shmem_my_pe": (3, 0),
        "shmem_n_pes": (3, 0),
        "shmem_malloc": (6, 3 * (2**16 + 2**20)),
        "shmem_free": (3, 0),
        "shmem_long_p": (600, 600 * 8),
        "shmem_putmem": (6, 3 * 1024),
        "shmem_int_iput": (3, 3 * 12),
        "shmem_putmem_signal": (3, 3 * 108),
        "shmem_getmem": (3, 3 * 5000),
        "shmem_long_atomic_inc": (21, 21 * 8),
        "shmem_barrier_all": (3, 0),
        "shmem_long_sum_reduce": (3, 3 * 8),
        "shmem_finalize": (3, 0),
    }
    puts = 1024 + 12 + 108
    assert profile["traffic"] == {
        "group_size": 1,
        "bytes": [
            [56, 800 + puts, 5000],
            [56 + 5000, 0, 1600 + puts],
            [56 + 2400 + puts, 5000, 0],
        ],
    }
    assert [(s["from"], s["to"], s["count"]) for s in profile["message_sizes"]] == [
        (0, 0, 3),
        (8, 15, 600 + 21 + 3),
        (64, 127, 3),
        (1024, 2047, 3),
        (4096, 8191, 3),
    ]
    pes = profile["pes"]
    assert [(pe["pe"], pe["calls"]) for pe in pes] == [(0, 120), (1, 220), (2, 320)]
    assert [pe["host"] for pe in pes] == {"3": [0, 0, 0], "2+1": [0, 0, 2]}[layout]
    assert all(0 <= pe["waiting_ns"] <= pe["library_ns"] <= profile["elapsed_ns"] for pe in pes)
    assert sum(pe["library_ns"] for pe in pes) == sum(r["time_ns"] for r in profile["routines"])
    untimed = {r["name"] for r in profile["routines"] if r["time_ns"] == 0}
    assert untimed == {"shmem_my_pe", "shmem_n_pes"}
    assert profile["heap"]["capacity"] == 16 * 2**20
    padding = profile["heap"]["high_water"] - (2**16 + 2**20)
    assert 0 <= padding <= (4096 if check == "1" else 0)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "scene, name",
    [("late-to-barrier", "shmem_barrier_all"), ("late-to-finalize", "shmem_finalize")],
)
def test_waiting_is_charged_to_the_pes_that_were_on_time(tmp_path, layout, scene, name):
    profile = profile_of(tmp_path, scenes(), layout, scene)
    first, late, last = (pe["waiting_ns"] for pe in profile["pes"])
    # PE 1 comes 400 ms after it has heard that the others are on their way in.
    assert min(first, last) > late + 200 * MS
    assert profile["elapsed_ns"] > 400 * MS
    waited_in = routine(profile, name)
    assert waited_in["max_pe"] in (0, 2)
    assert 200 * MS < waited_in["max_time_ns"] < waited_in["time_ns"] - 200 * MS


def test_pcontrol_pauses_and_resumes_the_calling_pe(tmp_path):
    profile = profile_of(tmp_path, scenes(), "3", "pause")
    assert routine(profile, "shmem_long_p")["calls"] == 5 + 25 + 5
    assert routine(profile, "shmem_finalize")["calls"] == 1
    assert profile["traffic"]["bytes"] == ring(40, 200, 40)


def test_threads_lose_no_counts(tmp_path):
    profile = profile_of(tmp_path, scenes(), "alone", "threads")
    assert routine(profile, "shmem_long_p")["calls"] == 80005
    assert profile["traffic"]["bytes"] == [[80005 * 8]]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("scene, status", [("return", 0), ("exit", 3)])
def test_a_job_that_never_finalizes_has_a_profile(tmp_path, layout, scene, status):
    profile = profile_of(tmp_path, scenes(), layout, scene, status=status)
    assert profile["traffic"]["bytes"] == ring(40, 40, 40)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_profile_covers_every_init(tmp_path, layout):
    profile = profile_of(tmp_path, scenes(), layout, "again")
    assert profile["traffic"]["bytes"] == ring(56, 56, 56)
    assert routine(profile, "shmem_finalize")["calls"] == 6
    assert profile["heap"]["high_water"] == 2**20


def test_a_longer_file_is_replaced_in_the_starting_folder(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "run.JSON").write_text("older " * 10000)
    execute([scenes(), "chdir"], {"ISOHEAP_PROFILE": "run.JSON"}, timeout=60, cwd=tmp_path).ok()
    assert json.loads((tmp_path / "run.JSON").read_text())["traffic"]["bytes"] == [[40]]
    assert not list((tmp_path / "elsewhere").iterdir())


@pytest.mark.parametrize(
    "layout, name, reason",
    [("3", "missing/run.html", "No such file or directory"), ("alone", "", "Is a directory")],
)
def test_an_unwritable_path_is_reported_at_start_up(tmp_path, layout, name, reason):
    job = run(scenes(), layout, env={"ISOHEAP_PROFILE": str(tmp_path / name)}, timeout=60)
    assert job.status == 1
    assert "started" not in job.out
    (message,) = job.messages
    assert f"ISOHEAP_PROFILE={tmp_path / name} cannot be written: {reason}" in message


def test_a_full_disk_costs_only_the_profile():
    job = run(scenes(), "alone", env={"ISOHEAP_PROFILE": "/dev/full"}, timeout=60).ok()
    (message,) = job.messages
    assert "warning: cannot write the profile /dev/full: No space left on device" in message


def add_probe(page, x, y):
    """Makes the page note the heat map's colour at a point, and hover there."""
    probe = f"""<p id="probe"></p><script>{{
        const map = document.getElementById("traffic"), box = map.getBoundingClientRect();
        document.getElementById("probe").append(
            map.getContext("2d").getImageData({x}, {y}, 1, 1).data.join());
        map.dispatchEvent(new PointerEvent(
            "pointermove", {{clientX: box.left + {x}, clientY: box.top + {y}}}));
        }}</script></body>"""
    page.write_text(page.read_text("utf-8").replace("</body>", probe), "utf-8")


@pytest.mark.browser
def test_the_page_shows_the_job(tmp_path):
    page = page_of(tmp_path, build("profile/known.c"), "3")
    assert not re.search(r"https?:|\b(src|href)=|url\(|@import", page.read_text("utf-8"))
    add_probe(page, 60, 170)  # the first column of the second row, which has the most traffic
    shown = Rendered(page)

    assert {"3 PEs", "on 1 host", "over 660 calls", "in 636 messages", "1.06 MiB"} <= set(
        shown.texts("summary")
    )
    (gets,) = (row for row in shown.rows("routines") if row[0] == "shmem_getmem")
    assert (gets[3], gets[5]) == ("3", "14.6 KiB")
    assert shown.rows("sizes")[1] == ["8 to 15 B", "624", "98%"]
    assert shown.texts("tip") == ["PE 1 → PE 0\n4.94 KiB"]
    assert shown.texts("probe") == ["24,32,92,255"]


@pytest.mark.browser
def test_the_page_finds_the_straggler_and_the_hot_spot_among_1000_pes(tmp_path):
    page = page_of(tmp_path, scenes(), "alone")
    text = page.read_text("utf-8")
    profile = json.loads(DATA.search(text)[0])
    waits = [(10 if pe == 617 else 500) * MS for pe in range(1000)]
    profile.update(
        n_pes=1000,
        elapsed_ns=1000 * MS,
        pes=[
            {"pe": pe, "host": pe // 40 * 40, "calls": 9, "library_ns": wait, "waiting_ns": wait}
            for pe, wait in enumerate(waits)
        ],
        traffic={"group_size": 4, "bytes": [[2**20] + [64] * 249] * 250},
    )
    page.write_text(DATA.sub(lambda _: json.dumps(profile), text), "utf-8")
    add_probe(page, 51, 37)
    shown = Rendered(page)

    assert {"1,000 PEs", "on 25 hosts", "50%"} <= set(shown.texts("summary"))
    findings = " ".join(shown.texts("findings"))
    assert "PE 617 waits only 10 ms, against a median of 500 ms" in findings
    assert "The busiest target is PEs 0–3," in findings
    assert shown.texts("tip") == ["PEs 0–3 → PEs 0–3\n1 MiB"]


@pytest.mark.browser
def test_hostile_names_and_arguments_stay_text_even_in_an_empty_profile(tmp_path):
    program = shutil.copy(scenes(), tmp_path / "<img src=x onerror=\"document.write('&lt;')\">")
    words = ["silent", "</script><script>document.body.remove()</script>", "<!--<script>"]
    words += ["/*PROFILE*/", "", "a\\\"b'\n\t\x7f", "%s%n", "é\u2028\U0001f600"]
    invalid = [b"\xff", b"\xc0\xaf", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\xe2\x82"]
    page = page_of(tmp_path, program, "alone", *words, *map(os.fsdecode, invalid))

    data = DATA.search(page.read_text("utf-8"))[0]
    assert not set(data) & set("<>&'")
    replaced = ["\ufffd" * len(word) for word in invalid]
    assert json.loads(data)["command"] == [str(program), *words, *replaced]

    shown = Rendered(page)
    assert "<" not in shown.markup("command")
    assert shlex.split(shown.texts("command")[0]) == [str(program), *words, *replaced]
    assert "<img" not in shown.dom
    assert shown.rows("routines") == []
    assert "No call was counted" in shown.texts("findings")[0]
    assert not re.search("NaN|undefined|Infinity", shown.markup("summary") + shown.markup("split"))


def line_of(mark):
    lines = (TESTS / "profile" / "scenes.c").read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if mark in line)
    return number


def test_calls_are_counted_by_line_and_blocking_remote_gets_draw_advice(tmp_path):
    page = page_of(tmp_path, scenes(), "2+1", "gets")
    profile = json.loads(DATA.search(page.read_text("utf-8"))[0])
    gets = {site["line"]: site for site in profile["sites"] if site["routine"] == "shmem_long_g"}
    far, near = gets.pop(line_of("mostly remote")), gets.pop(line_of("on the node"))
    assert not gets and far["function"] == "get_in_loops"
    parts = [site[part] for site in (far, near) for part in ("on_node", "remote")]
    assert [(part["calls"], part["bytes"]) for part in parts] == [
        (1000, 8000), (2000, 16000), (3000, 24000), (0, 0)]
    (advice,) = (each for each in profile["advice"] if each["pattern"] == "blocking-remote")
    assert profile["sites"][advice["site"]] == far and "_nbi" in advice["text"]


@pytest.mark.browser
def test_the_page_shows_lines_and_advice(tmp_path):
    shown = Rendered(page_of(tmp_path, scenes(), "2+1", "gets"))
    place = f"scenes.c:{line_of('mostly remote')} in get_in_loops"
    assert f"shmem_long_g at {place}" in shown.texts("advice")
    assert [place, "shmem_long_g"] in [row[:2] for row in shown.rows("sites")]


def test_the_timeline_keeps_the_longest_waits_in_a_bounded_trace(tmp_path):
    profile = profile_of(tmp_path, scenes(), "3", "barriers")
    assert next(iter(profile)) == "traceEvents"
    for pe in 0, 2:
        lengths = [event["dur"] for event in profile["traceEvents"]
                   if (event["ph"], event["pid"]) == ("X", pe)]
        assert max(lengths) > 200_000 and len(lengths) <= 2048
    for event in (event for event in profile["traceEvents"] if event["ph"] == "X"):
        assert profile["sites"][event["args"]["site"]]["routine"] == event["name"]


@pytest.mark.parametrize("scene, name", [("drains", "shmemx_am_drain"),
                                         ("requests", "shmemx_req_wait")])
def test_a_long_wait_among_quick_calls_is_counted_and_on_the_timeline(tmp_path, scene, name):
    profile = profile_of(tmp_path, scenes(), "3", scene)
    (site,) = (site for site in profile["sites"] if site["routine"] == name)
    assert site["waiting_ns"] > 600 * MS
    for pe in 0, 2:
        assert 200_000 < max(event["dur"] for event in profile["traceEvents"]
                             if (event["ph"], event["pid"], event["name"]) == ("X", pe, name))


def test_the_copies_of_a_line_are_ranked_and_judged_together(tmp_path):
    profile = profile_of(tmp_path, build("profile/scenes.c", "-O0"), "2", "turns")
    times = [site["time_ns"] for site in profile["sites"]]
    assert times == sorted(times, reverse=True)
    assert all(profile["sites"][each["site"]]["routine"] != "shmem_sync_all"
               for each in profile["advice"])
    for event in (event for event in profile["traceEvents"] if event["ph"] == "X"):
        assert profile["sites"][event["args"]["site"]]["routine"] == event["name"]


@pytest.mark.browser
def test_names_from_the_source_stay_text(tmp_path):
    source = tmp_path / "<img src=x onerror=document.write(1)>.c"
    source.write_text((TESTS / "profile" / "scenes.c").read_text())
    shown = Rendered(page_of(tmp_path, build(source), "2+1", "gets"))
    assert "<img" not in shown.markup("advice") and source.name in shown.rows("sites")[0][0]
    assert not re.search("<img", re.sub('title="[^"]*"', "", shown.dom))
