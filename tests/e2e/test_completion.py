"""Presses Tab in real shells, on a terminal."""
import os
import pty
import re
import select
import shutil

import pytest

from harness import BUILD, PATIENCE, some

# Ctrl-L lists the completions. Ctrl-T prints the line, and clears it.
BASH = r"""source share/bash-completion/completions/luasamp
bind '"\C-l": possible-completions'
bind -x '"\C-t": printf "\n<<%s>>\n" "$READLINE_LINE"; READLINE_LINE='
"""
ZSH = r"""fpath=($PWD/share/zsh/site-functions $fpath)
autoload -U compinit && compinit -u -D
show() { printf '\n<<%s>>\n' $BUFFER; BUFFER= }
bindkey -e && zle -N show && bindkey '^T' show && bindkey '^L' list-choices
"""
SHELLS = {
    "bash": (["bash", "--rcfile", ".bashrc", "-i"], ".bashrc", BASH),
    "bash-completion": (["bash", "--rcfile", ".bashrc", "-i"], ".bashrc",
                        "source /usr/share/bash-completion/bash_completion\n" + BASH),
    "zsh": (["zsh", "-d", "-i"], ".zshrc", ZSH),
}

# What is typed, and in brackets what Tab adds.
LINES = [
    "luasamp lat[ency]", "luasamp --ver[sion]", "luasamp sid[]", "luasamp nonsense --m[]",
    "luasamp record --jit[-exact]", "luasamp dump --co[routines]", "luasamp-inject --no-c[hildren]",
    "luasamp record --co[]", "luasamp latency --pus[]", "luasamp record --stack[]",
    "luasamp record --mode off[cpu]", "luasamp top --mode=w[all]", "luasamp diff --sort t[otal]",
    "luasamp report --format spe[edscope]", "luasamp record -q -F 9 --frames s[cript]",
    "luasamp record --by pid,ha[ndle]", "luasamp record --by=pid --by se[rvice]",
    "luasamp record --where ser[vice=]", "luasamp report --where=ser[vice=]",
    "luasamp record --where service=pro[]", "luasamp record --service pro[]",
    "luasamp record --push http://localhost:1 --label a=b --mode w[all]",
    "luasamp record -o pro[file.folded]", "luasamp record --output=pro[file.folded]",
    "luasamp report pro[file.folded]", "luasamp diff profile.folded --unn[amed]",
    "luasamp report --source-root s[hare/]", "luasamp report --source-root pro[]",
    r"luasamp report two[\ words]", "luasamp report -- --unn[]",
    "luasamp record -- setpr[iv]", "luasamp record -F 9 setpr[iv]",
    "luasamp record -- cat pro[file.folded]", "luasamp record cat --jit[]",
    "luasamp record -- cat --jit[]",
]


class Terminal:
    def __init__(self, box, shell):
        command, name, settings = SHELLS[shell]
        shutil.copytree(BUILD / "share", box.dir / "share")
        box.run("chmod", "-R", "a+rX", "share", root=True)
        box.write("profile.folded", "")
        box.write("two words", "")
        box.write(name, settings + "PS1='ready> '\n")
        self.end, other = pty.openpty()
        self.shell = box.start("setsid", "--ctty", "--wait", *command, stdin=other, stdout=other,
                               stderr=other, env={"TERM": "dumb"})
        os.close(other)
        self.read_until("ready> ")

    def read_until(self, pattern):
        shown = ""
        while not re.search(pattern, shown):
            assert select.select([self.end], [], [], PATIENCE)[0], shown
            shown += os.read(self.end, 65536).decode(errors="replace")
        return shown

    def press(self, keys):
        """What the shell shows meanwhile, and the line that the keys leave."""
        os.write(self.end, f"{keys}\x14".encode())
        shown = self.read_until("<<.*>>")
        return shown, re.search("<<(.*)>>", shown)[1].rstrip(", ")  # zsh adds a comma to a list


@pytest.fixture(params=SHELLS)
def terminal(request, box):
    opened = Terminal(box, request.param)
    yield opened
    os.close(opened.end)
    opened.shell.wait(PATIENCE)


@pytest.mark.full(but=["bash", "zsh"])
def test_tab_completes(terminal):
    for line in some(LINES):
        typed, added = re.fullmatch(r"(.*)\[(.*)\]", line).groups()
        shown, result = terminal.press(typed + "\t")
        assert result == typed + added, shown
        assert not re.search("_luasamp|_arguments|bash:", shown)


@pytest.mark.full
def test_processes_are_offered(terminal, box):
    pid = str(box.start("sleep", PATIENCE).pid)
    for words in ("luasamp dump", "luasamp doctor", "luasamp top -p", "luasamp-inject -t 9"):
        shown, _ = terminal.press(f"{words} {pid[:-1]}\x0c")
        assert re.search(rf"\b{pid}\b", shown)
