"""pprof files, taken apart and put together without luasamp's help."""
import gzip
from types import SimpleNamespace


def _varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7f) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def fields(data):
    """The values of each field of a message, by its number."""
    found, at = {}, 0
    while at < len(data):
        tag, at = _varint(data, at)
        value, at = _varint(data, at)
        if tag & 7 == 2:
            value, at = data[at:at + value], at + value
        found.setdefault(tag >> 3, []).append(value)
    return found


def _packed(data):
    values, at = [], 0
    while at < len(data):
        value, at = _varint(data, at)
        values.append(value)
    return values


def decode(packed):
    """Strings must be valid UTF-8. A sample has `frames` from the root, `values` and `labels`."""
    plain = gzip.decompress(packed)
    top = fields(plain)
    strings = [text.decode() for text in top[6]]

    def messages(parent, number):
        return [fields(message) for message in parent.get(number, [])]

    def text(message, number):
        return strings[message.get(number, [0])[0]]

    functions = {function[1][0]: text(function, 2) for function in messages(top, 5)}
    locations = {location[1][0]: functions[messages(location, 4)[0][1][0]]
                 for location in messages(top, 4)}
    samples = [SimpleNamespace(
        frames=tuple(locations[number] for number in reversed(_packed(sample[1][0]))),
        values=_packed(sample[2][0]),
        labels={text(label, 1): text(label, 2) for label in messages(sample, 3)})
        for sample in messages(top, 2)]
    return SimpleNamespace(
        period_type=[(text(kind, 1), text(kind, 2)) for kind in messages(top, 11) or [{}]][0],
        comments=[strings[number] for number in top.get(13, [])],
        size=len(plain), samples=samples, total=sum(sample.values[0] for sample in samples),
        types=[(text(kind, 1), text(kind, 2)) for kind in messages(top, 1)],
        start_ns=top.get(9, [0])[0], duration_ns=top.get(10, [0])[0], period=top.get(12, [0])[0])


def message(*pairs):
    """Each pair is a field's number and an int, a str or the bytes of a message."""
    def varint(value):
        return bytes([value]) if value < 0x80 else bytes([value & 0x7f | 0x80]) + varint(value >> 7)

    out = []
    for number, value in pairs:
        if isinstance(value, int):
            out += [varint(number << 3), varint(value % 2**64)]
        else:
            value = value.encode() if isinstance(value, str) else value
            out += [varint(number << 3 | 2), varint(len(value)), value]
    return b"".join(out)


def with_comments(packed, *comments):
    """The same profile, with these comments too."""
    plain = gzip.decompress(packed)
    first = len(fields(plain)[6])
    return plain + message(*[(6, text) for text in comments],
                           *[(13, first + index) for index in range(len(comments))])


def single(value, kind="samples", unit="count", hertz=100, locations=(1,)):
    """A profile of one sample, in which `outer` calls an inlined `inner`."""
    strings = ["", kind, unit, "cpu", "nanoseconds", "inner", "outer"]
    return message(
        (1, message((1, 1), (2, 2))),
        (2, message(*[(1, number) for number in locations], (2, value))),
        (4, message((1, 1), (4, message((1, 1))), (4, message((1, 2))))),
        (5, message((1, 1), (2, 5))), (5, message((1, 2), (2, 6))),
        *[(6, text) for text in strings], (11, message((1, 3), (2, 4))), (12, 10**9 // hertz))
