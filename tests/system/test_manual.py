"""Every link in the manual leads to a file and a heading, and the README lists every page."""

import re

import pytest
from throwaway import CHECKOUT

README = CHECKOUT / "README.md"
DOCS = sorted(CHECKOUT.glob("docs/*.md"))


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / name).resolve() if name else page, anchor


@pytest.mark.parametrize("page", [README, CHECKOUT / "CHANGELOG.md", *DOCS], ids=lambda page: page.name)
def test_each_link_resolves(page):
    for target, anchor in links(page):
        assert target.is_file()
        assert not anchor or anchor in anchors(target)


def test_the_readme_lists_every_page():
    assert DOCS and set(DOCS) <= {target for target, _ in links(README)}
