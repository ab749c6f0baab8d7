"""Every relative link in the README and docs/ leads somewhere, and the README lists every page."""

import re
from collections import Counter

import pytest
from conftest import ROOT

README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))


def prose(path):
    return re.sub(r"^ *```.*?^ *```$", "", path.read_text(), flags=re.DOTALL | re.MULTILINE)


def links(text):
    outside_code = re.sub(r"`[^`]*`", "", text)
    targets = re.findall(r"\]\(([^)]*)\)", outside_code)
    return [target for target in targets if not re.match(r"https?://", target)]


def anchors(path):
    """As GitHub makes them: a heading that comes again gets -1, -2 and so on."""
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    counts = Counter(re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings)
    return {f"{name}-{n}" if n else name for name, count in counts.items() for n in range(count)}


def broken_links(path):
    broken = []
    for link in links(prose(path)):
        file, _, anchor = link.partition("#")
        target = path.parent / file if file else path
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    return broken


@pytest.mark.parametrize("path", [README, *PAGES], ids=lambda path: path.stem)
def test_every_link_leads_somewhere(path):
    assert broken_links(path) == []


def test_the_readme_lists_every_page():
    manual = README.read_text().partition("\n## Manual\n")[2]
    listed = links("\n".join(re.findall(r"^\|.*", manual, re.MULTILINE)))
    assert sorted(ROOT / link for link in listed) == PAGES


def test_a_broken_link_is_found(tmp_path):
    (tmp_path / "other.md").write_text("# `A.b` & C\n```sh\n# comment\n```\n## D\n## D\n")
    page = tmp_path / "page.md"
    sound = ["other.md", "other.md#ab--c", "other.md#d-1", "#here"]
    broken = ["absent.md", "other.md#comment", "other.md#d-2", "#d"]
    page.write_text("# Here\n`a[0](x)`\n" + "".join(f"[`a`\nb]({to})\n" for to in sound + broken))
    assert broken_links(page) == broken
