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


def _numbers(parts):
    """Of a repeated field, packed or not."""
    values = []
    for part in parts:
        at = 0
        if isinstance(part, int):
            values.append(part)
        while isinstance(part, bytes) and at < len(part):
            value, at = _varint(part, at)
            values.append(value)
    return values


def decode(packed):
    """Strings must be valid UTF-8. A sample has `frames` from the root and their `lines`,
    `values` and `labels`. A numeric label is a number and its unit."""
    plain = gzip.decompress(packed)
    top = fields(plain)
    strings = [text.decode() for text in top[6]]

    def messages(parent, number):
        return [fields(message) for message in parent.get(number, [])]

    def text(message, number):
        return strings[message.get(number, [0])[0]]

    functions = {function[1][0]: text(function, 2) for function in messages(top, 5)}
    locations = {location[1][0]: messages(location, 4) for location in messages(top, 4)}

    def label_value(label):
        number = (label.get(3, [0])[0] + 2**63) % 2**64 - 2**63
        return text(label, 2) or (number, text(label, 4))

    def decode_sample(sample):
        lines = [line for number in _numbers(sample.get(1, []))
                 for line in locations[number]][::-1]
        return SimpleNamespace(
            frames=tuple(functions[line[1][0]] for line in lines),
            lines=[line.get(2, [0])[0] for line in lines], values=_numbers(sample[2]),
            labels={text(label, 1): label_value(label) for label in messages(sample, 3)})

    samples = [decode_sample(sample) for sample in messages(top, 2)]
    return SimpleNamespace(
        period_type=[(text(kind, 1), text(kind, 2)) for kind in messages(top, 11) or [{}]][0],
        comments=[strings[number] for number in top.get(13, [])], default_type=text(top, 14),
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


def encode(types, samples, period_type=None, period=0):
    """Each sample is a folded stack, its values, and its labels as `decode` gives them."""
    strings, functions = {"": 0}, {}

    def string(text):
        return strings.setdefault(text, len(strings))

    def kind(name, unit):
        return message((1, string(name)), (2, string(unit)))

    def label(key, value):
        if isinstance(value, str):
            return message((1, string(key)), (2, string(value)))
        return message((1, string(key)), (3, value[0]), (4, string(value[1])))

    parts = [(1, kind(*each)) for each in types]
    for stack, values, labels in samples:
        ids = [functions.setdefault(name, len(functions) + 1) for name in stack.split(";")]
        parts.append((2, message(*[(1, number) for number in reversed(ids)],
                                 *[(2, value) for value in values],
                                 *[(3, label(*each)) for each in labels.items()])))
    for name, number in functions.items():
        parts += [(4, message((1, number), (4, message((1, number))))),
                  (5, message((1, number), (2, string(name))))]
    if period_type:
        parts += [(11, kind(*period_type)), (12, period)]
    return message(*parts, *[(6, text) for text in strings])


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
