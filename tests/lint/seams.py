"""seams.py ROOT: names each line that knows a CPU or a C library, outside the files that may.

A file may know a CPU if its name ends in _x86_64 or _aarch64. It may know glibc's insides if it is
in a folder named libc. preload/arch/arch.h chooses the CPU's header, and so names each CPU."""
import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePath

PARTS = ("agent", "collapse", "preload")
TOKEN = re.compile(r'''"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|(/\*.*?\*/|//[^\n]*)''', re.S)
REGISTER = r"r[abcd]x|r[sd]i|r[sbi]p|r(?:8|9|1[0-5])"

# Also in comments, which are to be as true of the next CPU as the code.
REGISTERS = re.compile(rf"(?<![a-z0-9])(?:{REGISTER}|eflags|[fg]s_base)(?![a-z0-9])", re.I)
CPU = {
    "includes one CPU's header": r'include *["<][^">]*(?:_x86_64|_aarch64|cpuid|intrin)\.h',
    "knows x86": r"(?i:x86|amd64)|\bREG_EFL\b|\bgregs?(?:_t)?\b|__builtin_ia32"
                 r"|\buser_\w*regs_struct|%[fg]s:|\bARCH_[GS]ET_[FG]S|PTRACE_[GS]ET(?:FP)?REGS\b",
    "knows arm64": r"(?i:aarch64|arm64)|\bCPU_(?:X\d+|LINK)\b|\bSAVED_X\d+|\ba64_\w+|\bNT_ARM_",
    "assumes a page size": r"PAGE\w* *=? *\(?(?:4096|0x1000|4 \* 1024|4 << 10|1 << 12)\b"
                           r"|(?:[%/&~]|_Alignas\(|aligned\() *(?:409[56]|0xfff)(?:ul*)?\b",
    "assumes an address width": r"<< *4[78]\b",
}
LIBC = {
    "knows glibc's insides":
        r"\b(?:_rtld_global\w*|_r_debug|_dl_\w+|__val|__jmpbuf|__pthread_\w+|__libc_\w+|_sigev_un"
        r"|__SIGRTMIN|__GLIBC\w*|GLIBC_\w+|dlvsym|gnu_get_libc\w+)\b",
}


def without_comments(text: str) -> str:
    return TOKEN.sub(lambda found: "\n" * found[1].count("\n") if found[1] else found[0], text)


def complaints_of(file: PurePath, text: str) -> Iterator[str]:
    knows_cpu = file.stem.endswith(("_x86_64", "_aarch64")) or str(file) == "preload/arch/arch.h"
    rules = ({} if knows_cpu else CPU) | ({} if "libc" in file.parts else LIBC)
    lines = zip(text.splitlines(), without_comments(text).splitlines())
    for number, (line, code) in enumerate(lines, 1):
        findings = [(what, re.search(pattern, code)) for what, pattern in rules.items()]
        findings.append(("names an x86 register", None if knows_cpu else REGISTERS.search(line)))
        yield from [f"{file}:{number}: {what}: {found[0]}" for what, found in findings if found][:1]


def complaints(root: Path) -> Iterator[str]:
    for path in sorted(path for part in PARTS for path in (root / part).rglob("*.[ch]")):
        yield from complaints_of(path.relative_to(root), path.read_text())


if __name__ == "__main__":
    sys.exit("\n".join(complaints(Path(sys.argv[1]))) or 0)
