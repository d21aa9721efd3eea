"""The lint for seams names what knows a CPU or a C library, except in the files that may."""
import pytest

from seams import complaints


@pytest.mark.parametrize("file, source, complaint", [
    ("agent/a.c", "sp = registers->rsp;", "agent/a.c:1: names an x86 register: rsp"),
    ("preload/a.h", "/* one\n * two */\nsaved[SAVED_R14]", "a.h:3: names an x86 register: R14"),
    ("preload/a.c", "/* The base is in rdx. */", "names an x86 register"),
    ("preload/a.c", '#include "preload/arch/cpu_x86_64.h"', "includes one CPU's header"),
    ("collapse/a.c", "machine == EM_X86_64", "knows x86"),
    ("agent/a.c", 'say("/* no x86-64 program */");', "knows x86"),
    ("agent/a.c", "link = values[CPU_LINK];", "knows arm64"),
    ("agent/a_aarch64.c", "link = values[CPU_LINK];", ""),
    ("agent/a.c", "PAGE = 4096,", "assumes a page size"),
    ("agent/a.c", "start = address & ~4095ul;", "assumes a page size"),
    ("agent/a.c", "address < 1ull << 47", "assumes an address width"),
    ("preload/a.c", "mask.__val[0] = 0;", "knows glibc's insides: __val"),
    ("preload/a_x86_64.c", 'find("_rtld_global");', "knows glibc's insides"),
    ("preload/libc/a.c", "target->rip = 0;", "names an x86 register"),
    ("preload/a_x86_64.c", "sp = registers->rsp; PAGE = 4096", ""),
    ("preload/libc/glibc/a.c", "mask.__val[0] = 0;", ""),
    ("agent/a.c", "MAX_ROWS = 4096, /* measured on x86-64, by _r_debug */ strip(script);", ""),
    ("agent/a.c", "#include ARCH_HEADER(cpu)\nvalue[CPU_SP]", "")])
def test_verdict(tmp_path, file, source, complaint):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(source + "\n")
    found = list(complaints(tmp_path))
    assert len(found) == bool(complaint) and complaint in "".join(found)
