"""Perl's heap: how much of it a snapshot explains, and at what cost. Arguments name the parts.

The truth is malloc's own count of the bytes in use, which the program prints through a preloaded
probe. Each case is measured before and after it builds its data, and the growths are compared."""
import os
import re
import signal
import subprocess
from pathlib import Path

import benching
import needs
import perls
from profiles import Profile

CASES = {
    "integers": "push @data, $_ for 1 .. 500_000",
    "floats": "push @data, $_ / 7 for 1 .. 500_000",
    "short strings": 'push @data, "user $_" for 1 .. 300_000',
    "long strings": "push @data, $_ . 'x' x 2000 for 1 .. 10_000",
    "copied strings": "for (1 .. 5000) { my $s = $_ . 'x' x 4000; push @data, ($s) x 5 }",
    "one hash": '$data{"session-$_"} = $_ for 1 .. 200_000',
    "records": 'push @data, bless { id => $_, name => "item $_", tags => [1, 2] } for 1 .. 50_000',
    "closures": "for (1 .. 50_000) { my $n = $_; push @data, sub { $n++ } }",
    "cycles": "for (1 .. 50_000) { my $up = {}; $up->{down} = { up => $up } }",
    "weak references": "for (1 .. 50_000) { push @data, [], 0; weaken($data[-1] = $data[-2]) }",
    "decoded JSON": """push @data, decode_json(qq({"id":$_,"tags":["a","b$_"],"at":{"x":1.5}}))
                       for 1 .. 10_000""",
}
LARGE = {
    "records": 'push @data, bless { id => $_, name => "item $_", tags => [1] } for 1 .. 715_000',
    "cycles": "for (1 .. 1e6) { my $up = bless {}; $up->{down} = { up => $up, size => 1 } }",
}
CODE = "require $_ for qw(Pod/Man.pm Test/More.pm Math/BigFloat.pm CPAN/Meta.pm)"


def growth(box, perl, statement):
    """Of the snapshot's total, and of malloc's count."""
    job = box.start(perl, f"-I{box.scripts}/perl", "-MHolder", "-MJSON::PP",
                    "-MScalar::Util=weaken", "-e",
                    f"sub pause {{ kill {int(signal.SIGUSR2)}, $$; ready() }} "
                    f"pause(); {statement}; pause()",
                    env={"LD_PRELOAD": box.hosts / "perl/malloc_count.so"}, stdin=subprocess.PIPE)
    totals, counts = [], []
    for _ in range(2):
        counts.append(int(job.stdout.readline()))
        assert job.stdout.readline() == "ready\n"
        box.run(box.luasamp, "heap", "-o", "out.folded", job.pid)
        totals.append(Profile.read(box.dir / "out.folded").total)
        job.stdin.write("\n")
        job.stdin.flush()
    job.communicate()
    return totals[1] - totals[0], counts[1] - counts[0]


def explained(box):
    print("The growth of the snapshot's total, as a share of malloc's (target: 90% of data)")
    versions = perls.ENDS if needs.HAS_MICROMAMBA else ["system", *perls.EXTRA]
    print(" " * 28 + "".join(f"{version[-10:]:>11}" for version in versions))
    worst = 100
    for name, statement in [*CASES.items(), ("modules (code, no target)", CODE)]:
        shares = [100 * ours / theirs for ours, theirs in
                  (growth(box, perls.find(version), statement) for version in versions)]
        print(f"  {name:26}" + "".join(f"{share:10.1f}%" for share in shares), flush=True)
        if name in CASES:
            worst = min(worst, *shares)
    return worst >= 90


def scale(box):
    print("5 million values (target: 5 s of CPU time, and the process's size plus 64 bytes each)")
    is_met = True
    for name, statement in LARGE.items():
        job = box.start(perls.SYSTEM, f"-I{box.scripts}/perl", "-MHolder", "-e",
                        f"{statement}; ready()", stdin=subprocess.PIPE)
        assert job.stdout.readline() == "ready\n"
        resident = int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{job.pid}/status").read_text())[1])
        agent = box.start(box.luasamp, "heap", job.pid)
        count = int(re.search(r"in (\d+) objects", agent.stdout.read())[1])
        usage = os.wait4(agent.pid, 0)[2]
        job.communicate("")
        seconds, each = usage.ru_utime + usage.ru_stime, (usage.ru_maxrss - resident) * 1024 / count
        is_met &= seconds <= 5 and each <= 64
        print(f"  {name:10}{count:9} values  {seconds:.1f} s  {each:.0f} bytes each", flush=True)
    return is_met


if __name__ == "__main__":
    benching.main(explained, scale)
