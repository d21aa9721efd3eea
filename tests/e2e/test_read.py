"""Reading files as people have them, and refusing the rest."""
import gzip
import random
import re
import struct
import subprocess

import pytest

import pprofs
from harness import BUILD
from profiles import Profile
from reporting import GAME, ODD, ODD_NAMES, SAMPLES, convert, report, stacks_of

CLEAN = Profile.parse(GAME).stacks

VARIANTS = {
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "cr": lambda data: data.replace(b"\n", b"\r"),
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "utf-16": lambda data: data.decode().encode("utf-16"),
    "blank lines": lambda data: b"\n\n" + data.replace(b"\n", b"\n\n"),
    "trailing spaces": lambda data: data.replace(b"\n", b" \t \n"),
    "no last newline": lambda data: data[:-1],
    "decimal counts": lambda data: re.sub(rb"(\s\d+)\n", rb"\1.00\n", data),
    "gzip": gzip.compress,
    "two gzip members": lambda data: gzip.compress(data[:99]) + gzip.compress(data[99:]),
    "banners": lambda data: b"# rate 99\nWARNING: Tracing 12\nSampling at 99 Hertz\n^C\n" + data,
}


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("extension", ["folded", "bt"])
def test_a_variant_reads_like_the_clean_file(box, extension, variant):
    clean = convert(box, GAME, f"clean.{extension}")
    result = report(box, "-f", box.write("variant", VARIANTS[variant](clean.read_bytes())))
    assert (result.stdout, result.stderr) == (report(box, "-f", clean).stdout, "")
    assert Profile.parse(result.stdout).total == 1000


def test_tabs_and_standard_input(box):
    tabbed = "".join("\t".join(line.rsplit(" ", 1)) for line in GAME.splitlines(True))
    assert stacks_of(box, "-", input=tabbed) == CLEAN


def test_fractions_are_added_exactly(box):
    assert report(box, "-f", "-", input="a;b 0.1\na;b 0.2\na;c 1.5e3\n").stdout \
        == "a;b 0.3\na;c 1500\n"


def test_unknown_text_above_the_data_is_skipped_aloud(box):
    result = report(box, "-f", box.write("a.folded", "Taken on the staging host\n" + GAME))
    assert Profile.parse(result.stdout).stacks == CLEAN
    assert "a.folded:1: skipped 1 line" in result.stderr


@pytest.mark.parametrize("name, expected", [
    ("stapxx.bt", "content_by_lua:1;@/app/core.lua:770;C:json_encode;lj_str_new 97\n"
                  "content_by_lua:1;@/app/core.lua:770;T:@/app/core.lua:12;builtin#21 3\n"),
    ("systemtap.bt", "main;ngx_epoll_process_events;epoll_wait;do_epoll_wait_[k] 4000\n"
                     "main;write 250\n"),
    ("lua-bt.bt", "@./lualib/skynet.lua:402;@./game/ai.lua:17 9\n"
                  "@./lualib/skynet.lua:402;tail_calls;@./game/ai.lua:14;=[C]:-1 61\n"),
    ("ebpf.txt", "lua;main;luaV_concat;memcpy 12\nlua;main;luaV_execute 30\n"),
])
def test_other_tools_files(box, name, expected):
    result = report(box, "-f", box.write(name, (SAMPLES / name).read_bytes()))
    assert (result.stdout, result.stderr) == (expected, "")


@pytest.mark.parametrize("name", ["a.folded", "a.pb.gz"])
def test_odd_names_survive_a_round_trip(box, name):
    assert stacks_of(box, convert(box, ODD, name)) \
        == {("odd", shown): 10 for shown in ODD_NAMES.values()}


@pytest.mark.parametrize("name", ["a.folded", "a.pb.gz"])
def test_random_profiles_survive_a_round_trip(box, name):
    chance = random.Random(1)
    frames = ["main", "a b", "f (a.lua:1)", "f (a.lua:2)", "P::q (P.pm:3)", "k_[k]", "[gc]", "-"]
    stacks = {tuple(chance.choices(frames, k=chance.randint(1, 9))): chance.randint(1, 10**12)
              for _ in range(2000)}
    text = "".join(f"{';'.join(stack)} {count}\n" for stack, count in stacks.items())
    assert stacks_of(box, convert(box, text, name)) == stacks


@pytest.mark.parametrize("name", ["a.folded", "a.bt"])
@pytest.mark.parametrize("frame", ['{"a"}', "<?xml", "# a", "Tracing", "12", "three plain words"])
def test_a_frame_that_looks_like_something_else_keeps_its_count(box, frame, name):
    result = report(box, "-f", convert(box, f"{frame}; 5\nz;{frame} 2\n", name))
    assert (sorted(Profile.parse(result.stdout).stacks.values()), result.stderr) == ([2, 5], "")


def test_plain_pprof_with_inlining_and_cpu_time(box):
    path = box.write("a.pb", pprofs.single(70_000_000, "cpu", "nanoseconds"))
    assert stacks_of(box, path) == {("outer", "inner"): 7}


REFUSED = {
    "no count": (b"a;b 1\n\na;c\n", "bad:3: expected 'frame;frame COUNT' but the line has no"),
    "negative": (b"a;b 1\na;c -4\n", "bad:2: the count is not a number"),
    "comma": (b"a;b 1,5\n", "bad:1: the count is not a number such as 12 or 12.5: '1,5'"),
    "escapes": (b"a;b 1\n\x1b[2J;x\n", r"bad:2: expected 'frame;frame COUNT' but the line has no "
                                       r"count: '\x1b[2J;x'"),
    "overflow": (b"a;b 9223372036854775807\na;c 1\n", "bad:2: the counts add up to more"),
    "cut bt": (b"f\ng\n\t3\nh\ng\n", "bad:4: the stack that starts here has no count"),
    "bt count": (b"f\n\t3\nh\n\t4x\ng\n\t5\n", "bad:4: the count is not a number"),
    "empty": (b"", "there are no samples in bad"),
    "prose": (b"Hello there, world\n", "bad:1: no stack with a count"),
    "svg": (b'<?xml version="1.0"?>\n<svg/>', "bad: this is an SVG or XML file"),
    "cut gzip": (gzip.compress(GAME.encode())[:-20], "bad: the gzip data is cut short"),
    "cut pprof": (pprofs.single(1)[:-1], "bad: damaged pprof data: it is cut short"),
    "dangling": (pprofs.single(1, locations=[9]), "a reference to a location that is not there"),
    "pprof diff": (pprofs.single(-1), "it has negative values"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_bad_file_is_refused_and_the_old_output_stays(box, case):
    content, message = REFUSED[case]
    output = convert(box, GAME, "out.folded")
    box.write("bad", content)
    assert message in report(box, "-o", output, "bad", status=1).stderr
    assert output.read_text() == GAME


def test_a_missing_file_and_a_folder(box):
    assert "cannot read nothing: No such file" in report(box, "nothing", status=1).stderr
    assert "no pprof, folded or bt file in the folder ." in report(box, ".", status=1).stderr


@pytest.mark.parametrize("output", ["a.folded", "a.svg", "a.html", "a.pb.gz", "a.bt", "a.txt"])
def test_the_deepest_stack_is_written(box, output):
    assert b"f" in convert(box, "f;" * 99_999 + "g 1\n", output).read_bytes()


@pytest.mark.full
def test_limits(box):
    def refusal(content):
        return report(box, box.write("big", content), status=1).stderr

    assert "big:1: the stack is deeper than the limit" in refusal("f;" * 100_000 + "g 1\n")
    assert "deeper than the limit" in refusal(pprofs.single(1, locations=[1] * 50_001))
    assert "big:2: the line is longer than the limit of 16 MiB" \
        in refusal(gzip.compress(b"a;b 1\n" + b"x" * (17 << 20) + b" 1\n", 1))
    # Members of 16 MiB each: the size that ends the file gives no warning of the whole.
    member = gzip.compress((b"#" + b" " * 1022 + b"\n") * (16 << 10))
    assert "unpacks to more than the limit of 1024 MiB" in refusal(member * 65)
    assert "unpacks to more than the limit of 1024 MiB, or is cut short" \
        in refusal((member * 65)[:-4] + struct.pack("<I", (1 << 30) + 1))


def test_an_endless_input_is_refused(box):
    assert "not a folded, bt or pprof file" in report(box, "/dev/zero", status=1).stderr


@pytest.mark.full(but=["300"])
@pytest.mark.parametrize("runs", [300, 4000])
def test_fuzzing(tmp_path, runs):
    result = subprocess.run(
        [BUILD / "fuzz/read_fuzz", "-seed=1", f"-runs={runs}", "-max_len=2048", "-reload=0",
         tmp_path, BUILD / "fuzz/seeds"], cwd=tmp_path, capture_output=True, text=True,
        errors="replace")
    assert result.returncode == 0 and f"Done {runs} runs" in result.stderr, result.stderr[-4000:]
