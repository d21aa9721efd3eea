"""Perl: how true the shares are, how many walks are clean, and what a sample costs.
Arguments name the parts to run."""
import benching
import needs
import perls
from shares import truths

SAMPLES = 4000
CASES = ["loops", "calls", "regex", "sort"]


def record_split(box, perl, case, seconds):
    """Also gives the number of stacks really taken, which weights would overstate."""
    profile = perls.record(box, perl, box.scripts / "split.pl", case, seconds, options=["-F", 1000])
    return profile, profile.samples


def shares(box):
    print("split.pl: the worst error of a share (target: 3 points)")
    versions = perls.ENDS if needs.HAS_MICROMAMBA else ["system", *perls.EXTRA]
    worst = 0
    for version in versions:
        for case in CASES:
            seconds, taken = 4.4, 0
            while taken < SAMPLES:
                profile, taken = record_split(box, perls.find(version), case, seconds)
                seconds *= 1.1 * SAMPLES / taken
            error = max(abs(profile.share(f"main::{name}") - share)
                        for name, share in truths(profile.run.stdout).items())
            worst = max(worst, error)
            print(f"  {version:10}{case:7}{taken:5.0f} samples  {error:.1f} points",
                  flush=True)
    return worst <= 3


def programs(box):
    print("Samples inside the interpreter that have a clean walk (target: 99%)")
    is_met = True
    for command in (perls.exiftool(box, 2000), perls.pod2text(box, 20_000)):
        profile = perls.record(box, *command, options=["--frames", "all"])
        inside = profile.where(perls.is_inside)
        clean = 100 * inside.where(perls.is_whole).total / inside.total
        is_same = profile.run.stdout == box.run(*command).stdout
        is_met &= clean >= 99 and is_same
        print(f"  {command[0]:10}{inside.total:5} samples  {clean:.2f}%  "
              f"output {'unchanged' if is_same else 'CHANGED'}", flush=True)
    return is_met


def handler(box):
    print("The whole signal handler")
    commands = {"split.pl calls": (perls.SYSTEM, box.scripts / "split.pl", "calls", 3),
                "access_log.pl": (perls.SYSTEM, box.examples / "perl/access_log.pl"),
                "exiftool": perls.exiftool(box, 1000), "pod2text": perls.pod2text(box, 10_000)}
    for name, command in commands.items():
        times = benching.HandlerTimes(box, lambda env: box.run(*command, env=env))
        print(f"  {name:16}{times}", flush=True)
    return True


if __name__ == "__main__":
    benching.main(handler, programs, shares)
