"""The manual's programs work, and it keeps up with the product.

tests/packaging follows the README's commands.
"""

import os
import re

from harness import PREFIX, ROOT, SCRATCH, build, execute, on_hosts, run

README = (ROOT / "README.md").read_text()
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def block(language):
    (text,) = re.findall(f"```{language}\n(.*?)```", README, re.S)
    return text


def test_the_readme_program_works():
    (SCRATCH / "readme.c").write_text(block("c"))
    lines = run(build(SCRATCH / "readme.c"), "3").ok().out.splitlines()
    assert sorted(lines) == ["PE 0 received 2", "PE 1 received 0", "PE 2 received 1"]


def test_the_tutorial_prints_what_it_says(tmp_path):
    page = (ROOT / "docs" / "tutorial.md").read_text()
    (program,) = re.findall("```c\n(.*?)```", page, re.S)
    (tmp_path / "ring.c").write_text(program)
    env = {"PATH": f"{PREFIX / 'bin'}:{os.environ['PATH']}"}
    sessions = "".join(re.findall("```console\n(.*?)```", page, re.S))
    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", sessions, re.M)
    assert len(steps) == sessions.count("$ ") > 0
    for line, shown in steps:
        command = ["bash", "-c", line]
        result = execute(on_hosts(2, command) if "--host" in line else command, env, cwd=tmp_path)
        assert (result.status != 0) == shown.startswith("isoheap:"), (line, result.err)
        for expected in shown.splitlines():
            pattern = ".*".join(map(re.escape, expected.split("...")))
            assert re.search(f"^{pattern}$", result.out + result.err, re.M), (line, result.err)


def test_the_program_with_active_messages_works():
    blocks = re.findall("```c\n(.*?)```", (ROOT / "docs" / "irregular.md").read_text(), re.S)
    (SCRATCH / "offers.c").write_text(blocks[-1])
    lines = run(build(SCRATCH / "offers.c", "-Wno-unused-parameter"), "2+1").ok().out.splitlines()
    assert sorted(lines) == ["PE 0: 2997", "PE 1: 2991", "PE 2: 2994"]


def test_the_manual_lists_exactly_the_settings():
    def names(text):
        return set(re.findall(r"\b(?:ISOHEAP|SHMEM|SMA)_[A-Z_]+", text))

    listed = execute([PREFIX / "bin" / "isoheap-info"]).ok().out
    assert names((ROOT / "docs" / "settings.md").read_text()) == names(listed)


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / (target or page.name)
            assert linked.exists(), (page.name, target)
            if anchor:
                headings = re.findall("^#+ (.*)", linked.read_text(), re.M)
                words = [re.sub(r"[^\w -]", "", heading.lower()) for heading in headings]
                assert anchor in [each.replace(" ", "-") for each in words], (page.name, anchor)
