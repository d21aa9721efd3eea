"""The perls under test, and profiles of their scripts."""
import os
import re
import struct
import subprocess
import zlib
from pathlib import Path

import conda
from attaching import finish_attached, start_attached
from harness import PATIENCE
from profiles import Profile, function_of
from shares import TICK

SYSTEM = "/usr/bin/perl"
CONDA = ["5.20.3.1", "5.22.2.1", "5.26.2", "5.30.3", "5.32.1", "5.44.0"]
EXTRA = os.environ.get("LUASAMP_TEST_PERLS", "").split()  # paths, as of a perl without threads
ALL = ["system", *CONDA, *EXTRA]
ENDS = ["system", CONDA[0], CONDA[-1], *EXTRA]


def find(version):
    """The path of a perl."""
    if version in CONDA:
        return conda.environment(f"perl={version}") / "bin/perl"
    return SYSTEM if version == "system" else Path(version)


def has_threads(perl):
    return b"define" in subprocess.check_output([perl, "-V:useithreads"])


def record(box, *command, options=(), env=None, luasamp=None, **more):
    """Gives the profile, which has the finished command as `run`."""
    run = box.run(luasamp or box.luasamp, "record", *TICK, "-o", "out.folded", *options,
                  "--", *command, env={"PERL5LIB": box.scripts / "perl", **(env or {})}, **more)
    profile = Profile.read(box.dir / "out.folded", run.stderr)
    profile.run = run
    return profile


def record_text(box, text, perl=SYSTEM, **more):
    """Profiles a script, job.pl, that can call `busy` and `spin` of Busy.pm."""
    box.write("job.pl", text.lstrip("\n"))
    return record(box, perl, "-MBusy", "job.pl", **more)


def attach_text(box, text, perl=SYSTEM):
    """The same, by injection."""
    box.write("job.pl", text.lstrip("\n"))
    job = box.start(perl, f"-I{box.scripts}/perl", "-MBusy=pause", "job.pl", stdin=subprocess.PIPE)
    assert job.stdout.readline() == "ready\n"
    agent = start_attached(box, job.pid, *TICK, "--engine", "signal")
    out, err = job.communicate("", timeout=PATIENCE)
    assert (job.returncode, err) == (0, "")
    profile = finish_attached(box, agent)
    profile.run = subprocess.CompletedProcess(job.args, 0, out, err)
    return profile


def is_perl(frame):
    """Whether a frame is of Perl code, rather than an XS function, an op or native code."""
    return bool(re.search(r" \(.*:\d+\)$", frame))


def calls(stack):
    return tuple(function_of(frame) for frame in stack if is_perl(frame))


def is_clean(stack):
    return not {"[unwind failed]", "[truncated]"} & set(stack)


def is_inside(stack):
    """Whether a stack of --frames all is compiling or running the main program."""
    return bool({"perl_run", "perl_parse"} & set(stack))


def is_whole(stack):
    return is_clean(stack) and calls(stack)[:1] == ("<main>",)


def _png(number):
    def chunk(kind, body):
        check = zlib.crc32(kind + body)
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", check)
    notes = b"".join(chunk(b"tEXt", b"Note%d\0picture %d" % (i, number)) for i in range(20))
    return (b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0))
            + notes + chunk(b"IDAT", zlib.compress(b"\0\0")) + chunk(b"IEND", b""))


def exiftool(box, pictures):
    """Writes the input, and gives the command."""
    names = [box.write(f"{number}.png", _png(number)).name for number in range(pictures)]
    return "exiftool", "--FileAccessDate", *names


def pod2text(box, sections):
    box.write("long.pod", "=head1 Title\n\nSome B<bold> and C<code>, see L<perl/NAME>.\n\n"
                          "=over\n\n=item one\n\nMore I<text>.\n\n=back\n\n" * sections)
    return "pod2text", "long.pod"
