"""Periods with times, written as docs/formats.md says and without luasamp's help."""
import collections
import datetime
import struct
import zlib

import pprofs

STEP = 10**7
SECOND = 10**9
TIMES = 1000  # the field
CPU = [("samples", "count"), ("cpu", "nanoseconds")]
WALL = [("wall", "nanoseconds")]


def at(text):
    """Nanoseconds since the epoch."""
    return round(datetime.datetime.fromisoformat(text).timestamp() * 1000) * 10**6


def spelled(nanoseconds, pattern="%Y-%m-%dT%H:%M:%S.%fZ"):
    epoch = datetime.datetime(1970, 1, 1)
    return (epoch + datetime.timedelta(microseconds=nanoseconds // 1000)).strftime(pattern)


def name_of(start_ns):
    return spelled(start_ns, "p-%Y%m%dT%H%M%SZ.pb.gz")


class _Coder:
    def __init__(self):
        self.low, self.high, self.out = 0, 2**32 - 1, bytearray()
        self.leans = collections.Counter()

    def shift(self):
        self.out.append(self.low >> 24)
        self.low, self.high = self.low << 8 & 2**32 - 1, (self.high << 8 | 255) & 2**32 - 1

    def bit(self, chance, bit):
        middle = self.low + ((self.high - self.low) * chance >> 16)
        self.low, self.high = (self.low, middle) if bit else (middle + 1, self.high)
        while self.low >> 24 == self.high >> 24:
            self.shift()

    def learned(self, kind, bit):
        self.bit(32768 + self.leans[kind], bit)
        self.leans[kind] += int(((32512 if bit else -32512) - self.leans[kind]) / 32)

    def share(self, part, whole, bit):
        excess = max(0, whole.bit_length() - 16)
        if 0 < part < whole:
            self.bit((part >> excess) * 65534 // (whole >> excess) + 1, bit)

    def number(self, kind, number):
        digits = [int(digit) for digit in f"{number + 1:b}"[1:]]
        for size in range(len(digits) + 1):
            self.learned((kind, "longer", size), size < len(digits))
        for digit in digits[:1]:
            self.learned((kind, "second", len(digits)), digit)
        for digit in digits[1:]:
            self.bit(32768, digit)


def _code(amounts, events):
    """Of one lane. An event is a step, a length, the place of its sample, and an amount."""
    coder, left = _Coder(), [0] * len(amounts) + amounts
    for node in range(len(amounts) - 1, 0, -1):
        left[node] = left[2 * node] + left[2 * node + 1]
    last, gap, usual = 0, 0, [1, 1]
    for step, length, place, amount in sorted(events):
        coder.number(("gap", min(gap, 2)), step - last)
        last, gap, leaf, is_span = step, step - last, len(amounts) + place, length > 0
        coder.number("length", length)
        path = [leaf >> up for up in reversed(range(leaf.bit_length()))]
        for node, below in zip(path, path[1:]):
            coder.share(left[2 * node + 1], left[node], below & 1)
        coder.learned(("usual", is_span), amount == usual[is_span])
        if amount != usual[is_span]:
            coder.number(("amount", is_span), amount)
        usual[is_span] = amount
        for node in path:
            left[node] -= amount
    for _ in range(4):
        coder.shift()
    return bytes(coder.out)


def packed(plain, start_ns, end_ns, reach_ns=None):
    """A gzip member that tells its extent."""
    extra = struct.pack("<2sH3Q", b"LS", 24, start_ns, end_ns, reach_ns or start_ns)
    return b"".join([b"\x1f\x8b\x08\x04\0\0\0\0\0\3", struct.pack("<H", len(extra)), extra,
                     zlib.compress(plain, wbits=-15),
                     struct.pack("<2I", zlib.crc32(plain), len(plain))])


def period(start_ns, seconds, events, types=CPU, comments=(), reach_ns=None, has_times=True):
    """An event is a folded stack, its second in the period and its amount, and perhaps the seconds
    that it lasts. An amount is samples at 100 Hz, or microseconds."""
    sums = collections.Counter()
    for stack, _, amount, *_ in events:
        sums[stack] += amount
    values = (lambda n: [n, n * STEP]) if types == CPU else (lambda n: [n * 1000])
    plain = pprofs.encode(types, [(stack, values(n), {}) for stack, n in sums.items()],
                          types[-1], STEP)
    plain = pprofs.with_comments(packed(plain, 1, 2), f"observations={len(events)}", *comments)
    plain += pprofs.message((9, start_ns), (10, round(seconds * SECOND)))
    if has_times and events:
        code = _code(list(sums.values()), [
            (round(second * 100) + 1, round(sum(span) * 100), list(sums).index(stack), amount)
            for stack, second, amount, *span in events])
        checksum = zlib.crc32(b"".join(struct.pack("<2Q", 0, n) for n in sums.values()))
        plain += pprofs.message((TIMES, pprofs.message(
            (2, 1 if types == CPU else 1000), (4, start_ns // STEP), (5, checksum), (6, code))))
    return packed(plain, start_ns, start_ns + round(seconds * SECOND), reach_ns)


def write_folder(box, periods, folder="log"):
    """Each period is given by the arguments of `period`."""
    (box.dir / folder).mkdir(exist_ok=True)
    return [box.write(f"{folder}/{name_of(each[0])}", period(*each)) for each in periods]
