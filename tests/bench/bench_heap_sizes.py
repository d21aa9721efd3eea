"""What heap sizes add to a CPU recording, on nginx and among a thousand services."""
import gzip
import statistics

import benching
import pprofs
from harness import wait_until
from nginx import Nginx

SECONDS = 10
RATE = 99
MOST_POINTS = 0.05  # of one CPU
MOST_BYTES = 1200  # of the 23 KB that a period may take


def bytes_added(path):
    """To a gzipped file that has its other strings."""
    packed = path.read_bytes()
    strings = pprofs.fields(gzip.decompress(packed))[6]
    others = [text for text in strings if not text.startswith((b"#heap_size", b"#collections"))]
    assert len(others) < len(strings)
    return len(gzip.compress(b"\n".join(strings))) - len(gzip.compress(b"\n".join(others)))


def compare(box, name, run):
    """A speedscope recording does all that one to pprof does in the handler, but for the glimpses.
    The slowest samples are those that were preempted."""
    def mean(output):
        handler = benching.HandlerTimes(box, run, LUASAMP_OUTPUT=output)
        wait_until(lambda: not box.sidecars(), "the sidecar to end")
        return statistics.mean(time for time in handler.times if time < 3 * handler.median)
    without, with_sizes = mean("p.speedscope.json"), mean("p.pb.gz")
    points = (with_sizes - without) * RATE / 1e4
    seconds = pprofs.decode((box.dir / "p.pb.gz").read_bytes()).duration_ns / 1e9
    size = bytes_added(box.dir / "p.pb.gz") * min(1, SECONDS / seconds)
    print(f"{name:<9} handler {without:.1f} -> {with_sizes:.1f} us: {points:+.3f} points for each "
          f"busy thread (target {MOST_POINTS});  {size:.0f} bytes a period (target {MOST_BYTES})")
    return points <= MOST_POINTS and size <= MOST_BYTES


def nginx(box):
    def run(env):
        with Nginx(box, workers=1) as server:
            server.start(env=env)
            server.load(SECONDS)
            server.stop()
    return compare(box, "nginx", run)


def services(box):
    def run(env):
        box.run(box.hosts / "lua/services", box.scripts / "lua/service.lua", 4000, "brief",
                "logger", env=env)
    return compare(box, "services", run)


if __name__ == "__main__":
    benching.main(nginx, services)
