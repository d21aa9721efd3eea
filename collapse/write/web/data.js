// The page's data, as the html*.c files write it, and what it is unpacked to. Times are
// milliseconds since the epoch. Stacks can be 100,000 deep, so nothing recurses on them.

/**
 * @typedef {[text: string, colour: string]} Key
 * @typedef {Map<string, string>} Labels
 *
 * @typedef {object} Scale what weights mean, and what their sampling error rests on
 * @property {string} unit
 * @property {boolean} [ofCoroutines] the time is that of suspended coroutines, not of threads
 * @property {number} one the weight of one unit
 * @property {number} hertz 0 if unknown
 * @property {number} observations 0 if unknown
 * @property {number} unsampled in percentage points
 * @property {number} hidden weight of [not sampled] that filters took out
 *
 * @typedef {object} Written a measure, as html_measure.c writes it
 * @property {Scale} now
 * @property {Scale} [old] in a diff
 * @property {boolean} inBytes comparisons are of sizes, and not of shares
 * @property {boolean} hasVerdicts comparisons can tell chance from change
 * @property {boolean} hasLines frames show current lines
 * @property {string[]} notes
 * @property {Key[]} legend
 * @property {Key[]} changeLegend grew, shrank, stayed, gone
 * @property {[string, string, number, number, number, string, number][]} names
 * @property {[string, string][][]} labelSets
 * @property {number} stackCount
 * @property {string} stacks packed. Each: how many frames it shares with the one before, how many
 *     follow, their names, twice its label set plus one if it is idle, its weight and its old one
 * @property {number} [eventCount]
 * @property {string} [events] packed. Each: ticks since the one before, and twice its stack; plus
 *     one if its weight and its length in ticks follow, which are otherwise 1 and 0
 * @property {number} [start]
 * @property {number} [end]
 * @property {number} [step] times are rounded down to this
 * @property {{below: number, note: string}} [shortRange] what to say of one
 *
 * @typedef {object} Name of a frame
 * @property {string} text
 * @property {string} short with less of the path
 * @property {string} colour
 * @property {number} kind
 * @property {number} flags
 * @property {number} owner the name of its function, which differs only in the line
 * @property {string} file
 * @property {number} line
 *
 * @typedef {object} Stall
 * @property {number} start
 * @property {number} duration in microseconds
 * @property {number[]} inState running, blocked and waiting for a CPU, in microseconds
 * @property {"ended" | "goes on" | "cut"} end
 * @property {string} program
 * @property {string} entry
 * @property {[string, string][]} labels
 *
 * @typedef {{name: string, points: [time: number, bytes: number][], collections: number[]}} Heap
 * @typedef {{file: string, lines: [number, string][], problem: string}} Source
 *
 * @typedef {object} Recording what the measures share
 * @property {boolean} listsUnnamed --unnamed
 * @property {boolean} byTotal --sort total
 * @property {string[]} by --by
 * @property {string} stallLabel the key that has a stack's stall, counted from 1
 * @property {number} [utcOffset] in minutes
 * @property {Stall[]} [stalls] longest first
 * @property {number} [stallLimit] in milliseconds; 0 if stalls were not watched for
 * @property {number} [stallsLeftOut] too many to keep
 * @property {Heap[]} [heaps]
 * @property {Source[]} [sources]
 */

// As in profile.h and html_measure.c.
const KIND = { native: 0, lua: 1, perl: 2, kernel: 3, marker: 4, root: 5 };
const FLAG = { unnamed: 1, kindOfObject: 2, script: 4, unsampled: 8 };
const TICK = 10;
const ROOT_COLOUR = "#bfc5cc";

/** @type {Recording} */
const recording = JSON.parse(byId("recording").textContent ?? "");

const DIGIT_VALUES = new Uint8Array(128);
[..."ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"].forEach((digit, value) => {
    DIGIT_VALUES[digit.charCodeAt(0)] = value;
});

class Unpacker {
    /** @param {string} text */
    constructor(text) {
        this.text = text;
        this.at = 0;
    }

    next() {
        for (let number = 0, factor = 1; ; factor *= 32) {
            const digit = DIGIT_VALUES[this.text.charCodeAt(this.at++)];
            number += (digit & 31) * factor;
            if (!(digit & 32)) return number;
        }
    }
}

/**
 * Stacks are paths from node 0 of a tree. Each array but the first two has an item for each stack.
 * @param {Written} written
 */
function unpackStacks({ stacks: text, stackCount: count, old }) {
    const stacks = {
        parents: [0],
        names: [0],
        ends: new Int32Array(count),
        labelSets: new Int32Array(count),
        isIdle: new Uint8Array(count),
        weights: new Float64Array(count),
        oldWeights: new Float64Array(old ? count : 0),
    };
    const packed = new Unpacker(text);
    const path = [0];
    for (let stack = 0; stack < count; stack++) {
        let depth = packed.next();
        for (let more = packed.next(); more > 0; more--) {
            stacks.parents.push(path[depth]);
            path[++depth] = stacks.names.push(packed.next()) - 1;
        }
        const labels = packed.next();
        stacks.ends[stack] = path[depth];
        stacks.labelSets[stack] = labels >> 1;
        stacks.isIdle[stack] = labels & 1;
        stacks.weights[stack] = packed.next();
        if (old) stacks.oldWeights[stack] = packed.next();
    }
    return stacks;
}

/**
 * Oldest first. An event's weight is spread evenly over its span, if it has one.
 * @param {Written} written
 */
function unpackEvents({ events: text = "", eventCount: count = 0, stackCount }) {
    const [times, spans, weights] = [0, 0, 0].map(() => new Float64Array(count));
    const stacks = new Int32Array(count);
    const sums = new Float64Array(count && stackCount); // of each stack
    const packed = new Unpacker(text);
    let time = 0;
    let longest = 0;
    let end = 0;
    for (let event = 0; event < count; event++) {
        times[event] = time += TICK * packed.next();
        const stack = packed.next();
        stacks[event] = stack >> 1;
        sums[stack >> 1] += weights[event] = stack & 1 ? packed.next() : 1;
        if (stack & 1) longest = Math.max(longest, (spans[event] = TICK * packed.next()));
        end = Math.max(end, time + (spans[event] || TICK));
    }
    const total = sums.reduce((sum, weight) => sum + weight, 0);
    return { count, times, spans, weights, stacks, sums, longest, end, total };
}

/**
 * @param {Written} written
 * @returns {Name[]}
 */
function unpackNames({ names }) {
    const shortened = shortPaths(names.map((name) => name[5]));
    return names.map(([text, colour, kind, flags, owner, file, line]) => {
        const at = text.lastIndexOf(file);
        const short =
            at < 0 ? text : text.slice(0, at) + shortened.get(file) + text.slice(at + file.length);
        return { text, short, colour, kind, flags, owner, file, line };
    });
}

/** One profile, or the two of a diff. */
class Measure {
    /** @param {Element} element */
    constructor(element) {
        /** @type {Written} */
        this.written = JSON.parse(element.textContent ?? "");
        this.names = unpackNames(this.written);
        this.labelSets = this.written.labelSets.map((pairs) => new Map(pairs));
        this.stacks = unpackStacks(this.written);
        this.events = unpackEvents(this.written);
        this.total = this.stacks.weights.reduce((sum, weight) => sum + weight, 0);
        this.step = Math.max(TICK, this.written.step ?? 0);
        this.functions = new Map(this.names.map(({ owner }) => [this.names[owner].text, owner]));
        this.isUnsampled = this.stacks.ends.map(
            (end) => this.names[this.stacks.names[end]].flags & FLAG.unsampled,
        );
        this.addShownLabels();
        /** @type {Set<string>} */
        const keys = new Set();
        for (const labels of this.labelSets) labels.forEach((_, key) => keys.add(key));
        this.keys = [...keys].filter((key) => key !== recording.stallLabel).sort();
    }

    /** As in by_label.c, a root frame such as `[service gate]` counts as a label. */
    addShownLabels() {
        const shown = this.names.map(({ text, kind }) =>
            kind === KIND.root ? /^\[(\S+) (?:(?<=^\[thread )(\d+) ?)?(.*)\]$/.exec(text) : null,
        );
        if (!shown.some(Boolean)) return;
        const { parents, names, ends, labelSets } = this.stacks;
        const last = new Int32Array(parents.length); // the nearest node that shows a label
        for (let at = 1; at < last.length; at++)
            last[at] = shown[names[at]] ? at : last[parents[at]];
        /** @type {Map<number, number>} */
        const joined = new Map();
        const ownCount = this.labelSets.length;
        ends.forEach((end, stack) => {
            const pair = last[end] * ownCount + labelSets[stack];
            if (!joined.has(pair)) {
                const labels = new Map(this.labelSets[labelSets[stack]]);
                for (let node = last[end]; node; node = last[parents[node]]) {
                    const [, key, tid, value] = shown[names[node]] ?? [];
                    if (tid && !labels.has("tid")) labels.set("tid", tid);
                    if (value && !labels.has(key)) labels.set(key, value);
                }
                joined.set(pair, this.labelSets.push(labels) - 1);
            }
            labelSets[stack] = joined.get(pair) ?? 0;
        });
    }

    /**
     * The name of a frame that the page adds.
     * @param {string} text
     * @param {number} kind
     */
    intern(text, kind) {
        const owner = this.functions.get(text) ?? this.names.length;
        this.functions.set(text, owner);
        this.names[owner] ??= {
            text,
            short: text,
            colour: ROOT_COLOUR,
            kind,
            flags: FLAG.script,
            owner,
            file: "",
            line: 0,
        };
        return owner;
    }
}

/** @type {Map<Element, Measure>} */
const unpacked = new Map();

/**
 * Each is unpacked when it is first shown.
 * @param {Element} element a script of the class `measure`, `stalls` or `paths`
 */
function measureIn(element) {
    const measure = unpacked.get(element) ?? new Measure(element);
    unpacked.set(element, measure);
    return measure;
}
