"""The manual's messages, links and options are those of the product."""
import re

from harness import BUILD, REPO, some

PAGES = [REPO / "README.md", REPO / "CONTRIBUTING.md", *sorted((REPO / "docs").glob("*.md"))]


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def quoted_messages():
    """The troubleshooting page's headings, and the quotations that open its list items."""
    page = (REPO / "docs/troubleshooting.md").read_text()
    openings = some(re.findall(r"^- ((?:`[^`]+`(?:, )?)+):", page, re.M))
    return some(re.findall(r"^### (.*)", page, re.M)) + re.findall(r"`([^`]+)`", "".join(openings))


def test_the_programs_say_what_troubleshooting_quotes():
    programs = b"".join((BUILD / name).read_bytes() for name in ("luasamp", "libluasamp.so"))
    # The library joins some messages from short literals, which the compiler may store in pieces.
    literals = [literal for path in (REPO / "preload").rglob("*.c")
                for literal in re.findall(rb'"[^"\n]*"', path.read_bytes())]
    strings = b"\0".join([programs, *literals]).replace(b"%%", b"%")
    fixed = [words.strip() for message in quoted_messages()
             for words in re.split(r"\*[^*]+\*", message)]
    assert [words for words in some(fixed) if words.encode() not in strings] == []


def test_every_link_leads_somewhere():
    broken = []
    for page, link in some((page, link) for page in PAGES
                           for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text())):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or anchor and anchor not in anchors(target):
            broken.append(f"{page.name}: {link}")
    assert broken == []


def test_every_option_belongs_to_a_command(box):
    def options_in(text):
        return set(re.findall(r"(?<![\w,-])--[a-z][a-z-]*", text))

    commands = some(re.findall(r"^  (\w+)  ", box.run(box.luasamp, "--help").stdout, re.M))
    usage = "".join(box.run(box.luasamp, command, "--help").stdout for command in commands)
    manual = "".join(page.read_text() for page in PAGES)
    named = options_in(re.sub(r"(?m)\b(docker|kubectl|musl-gcc) .*?(luasamp|$)", "", manual))
    assert "--lines" in named

    def is_refused(option):
        """The other profilers' spellings are in no help text."""
        return "unknown option" in box.run(box.luasamp, "record", option, status=None).stderr

    assert is_refused("--no-such-option")
    assert sorted(filter(is_refused, named - options_in(usage) - {"--help"})) == []
