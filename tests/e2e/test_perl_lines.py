"""The lines of Perl code for which perl itself keeps no current statement."""
import pytest

import perls
from harness import some
from perls import record_text
from shares import assert_at_least

BRANCHES = """
my $text = 'a' x 3000;
sub slow { $text =~ /a*[bc]\\d/ }
sub in_elsif {
    if (!$text) { die }
    elsif ($text eq 'b') { die }
    elsif ($text =~ /a*[bc]\\d/) { die }
    else { 1 }
}
sub called_in_elsif {
    if (!$text) { die }
    elsif (slow()) { die }
}
sub in_branch {
    if ($text) {
        $found = slow() + 1;
    }
}
sub in_while {
    my $left = 20;
    while (!slow() && $left) {
        $left--;
        $found = 0;
    }
}
sub last_in_loop {
    for (my $i = 0; $i < 3; $i++) {
        $found = 0;
        slow();
    }
}
sub after_elsif {
    if (!$text) { die }
    elsif ($text eq 'b') { die }
    $found = $text =~ /a*[bc]\\d/;
}
for my $case (qw(in_elsif called_in_elsif in_branch in_while last_in_loop after_elsif)) {
    my $stop = (times)[0] + 0.15;
    main->can($case)->() while (times)[0] < $stop;
}
"""
LINES = {"in_elsif": 6, "called_in_elsif": 11, "in_branch": 15, "in_while": 20, "last_in_loop": 28,
         "after_elsif": 34}
WITHOUT_PARENTS = ["5.20.3.1", "5.22.2.1"]


@pytest.mark.full(but=["system-signal"])
@pytest.mark.parametrize("version, engine", [
    *((version, "signal") for version in perls.ALL if version not in WITHOUT_PARENTS),
    ("system", "ptrace")])
def test_conditions_and_short_branches_have_their_own_lines(box, version, engine):
    profile = record_text(box, BRANCHES, perls.find(version),
                          options=["--lines", "--engine", engine])
    for case, line in some(LINES.items()):
        matching = profile.through(f"main::{case}", "CORE::match")
        assert_at_least(matching.through(f"main::{case} (job.pl:{line})"), matching, 100)
    assert "`elsif`" not in profile.said


@pytest.mark.full
@pytest.mark.parametrize("version", WITHOUT_PARENTS)
def test_an_old_perl_is_said_to_have_no_such_lines(box, version):
    profile = record_text(box, BRANCHES, perls.find(version), options=["--lines"])
    assert profile.said.count("--lines charges an `elsif`") == 1


@pytest.mark.parametrize("branch, line, is_noted", [
    ("work()", 3, True), ("$x = 1; work()", 4, False)], ids=["short", "long"])
def test_a_listing_says_what_an_if_is_charged_with(box, branch, line, is_noted):
    profile = record_text(box, f"""
sub work {{ 1 while (times)[0] < 0.1 }}
$x = 0;
if ($x) {{ die }}
elsif (!$x) {{ {branch} }}
exit;""", options=["--lines"])
    working = profile.through("main::work")
    assert_at_least(working.through(f"<main> (job.pl:{line})"), working, 100)
    listing = box.run(box.luasamp, "report", "--source", "--focus", "main::work",
                      "out.folded").stdout  # perl's own start has an `if` too
    assert ("An `if` also has the calls" in listing) == is_noted, listing
