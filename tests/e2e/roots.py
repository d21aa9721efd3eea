"""Other systems' files, to run programs in. That takes root, though the programs run as nobody."""
import fcntl
import shutil
import subprocess

from harness import CACHE, NOBODY, REPO

RELEASES = {11: "bullseye", 13: "trixie"}
INTERPRETERS = ("lua5.4", "luajit", "perl")
LONGEST = 1200  # seconds, for a build on a busy machine

# Changes go to memory, and are gone with the command.
ENTER = f"""
root=$1 setup=$2 folder=$PWD new=$PWD/root/all
shift 2
mkdir -p root
mount -t tmpfs -o mode=755 none root
mkdir root/changes root/work "$new"
mount -t overlay -o "lowerdir=$root,upperdir=$PWD/root/changes,workdir=$PWD/root/work" none "$new"
mkdir -p "$new/proc"
mount -t proc none "$new/proc"
for shared in /dev "$STAGE" "{CACHE}"; do
    mkdir -p "$new$shared"
    mount --bind "$shared" "$new$shared"
done
if [ ! -e "$new/bin/sh" ]; then
    install -D "$(command -v busybox)" "$new/bin/busybox"
    chroot "$new" /bin/busybox --install -s /bin
fi
chroot "$new" sh -ec "cd '$folder'; $setup" >&2
exec chroot --userspec={NOBODY}:{NOBODY} --groups= "$new" sh -c 'cd "$0"; exec "$@"' "$folder" "$@"
"""


def run(box, root, *command, setup=""):
    """The stage and the cache keep their paths. Root first runs the shell commands in `setup`."""
    process = box.start("unshare", "--mount", "sh", "-ec", ENTER, "enter", root, setup, *command,
                        root=True, env={"STAGE": box.stage, "LANG": "C",
                                        "PATH": "/usr/bin:/bin:/usr/sbin:/sbin"})
    out, err = process.communicate(timeout=LONGEST)
    assert process.returncode == 0, out + err
    return out


def _build_packages():
    lines = [line for path in sorted(REPO.glob("tests/packages/build*.txt"))
             for line in path.read_text().splitlines() if line and not line.startswith("#")]
    return [line.split("|")[0] for line in lines]


def debian(version):
    """With the interpreters, and what a build needs. It is made once, from apt's own mirror."""
    root = CACHE / f"debian-{version}"
    is_whole = root / "installed"
    with open(CACHE / f"debian-{version}.lock", "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not is_whole.exists():
            mirrors = subprocess.check_output(["apt-get", "indextargets", "--format", "$(REPO_URI)",
                                               "Label: Debian"], text=True).split()
            assert mirrors, "apt knows no Debian mirror: run `apt-get update`"
            shutil.rmtree(root, ignore_errors=True)
            packages = ",".join(["make", *INTERPRETERS, *_build_packages()])
            subprocess.run(["unshare", "--mount", "debootstrap", "--variant=minbase",
                            f"--include={packages}", RELEASES[version], root, mirrors[0]],
                           check=True, umask=0o022)
            is_whole.touch()
    return root
