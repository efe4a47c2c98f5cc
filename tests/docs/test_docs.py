"""The README's commands and code work, and the manual keeps up with the product."""

import re
import shutil

from harness import PREFIX, ROOT, SCRATCH, build, execute, run

README = (ROOT / "README.md").read_text()
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def block(language):
    (text,) = re.findall(f"```{language}\n(.*?)```", README, re.S)
    return text


def test_the_readme_installs_and_runs_a_job(tmp_path):
    checkout = tmp_path / "checkout"
    shutil.copytree(ROOT, checkout, ignore=shutil.ignore_patterns("build*", ".git", ".deps"))
    script = ["bash", "-ec", block("sh")]
    result = execute(script, cwd=checkout, env={"HOME": str(tmp_path)}, timeout=300).ok()
    assert len(re.findall(r"PE \d of 4 received", result.out)) == 4


def test_the_readme_program_works():
    (SCRATCH / "readme.c").write_text(block("c"))
    lines = run(build(SCRATCH / "readme.c"), "3").ok().out.splitlines()
    assert sorted(lines) == ["PE 0 received 2", "PE 1 received 0", "PE 2 received 1"]


def test_the_manual_lists_exactly_the_settings():
    def names(text):
        return set(re.findall(r"\b(?:ISOHEAP|SHMEM|SMA)_[A-Z_]+", text))

    listed = execute([PREFIX / "bin" / "isoheap-info"]).ok().out
    assert names((ROOT / "docs" / "settings.md").read_text()) == names(listed)


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)
            if anchor:
                headings = re.findall("^#+ (.*)", (page.parent / target).read_text(), re.M)
                assert anchor in [h.lower().strip("`").replace(" ", "-") for h in headings], anchor
