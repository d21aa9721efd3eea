// The page's data, the call trees made of it, and its statistics, which are those of margin.c.
// Stacks can be 100,000 deep, so nothing here recurses.
/* exported buildTree, calleesOf, changeOf, errorOf, formatWeight, matchedWeight, sources, source */

/**
 * @typedef {{total: number, observations: number, unsampled: number, unit: string}} Side
 * @typedef {[text: string, colour: string]} Name
 * @typedef {[...Name, self: number, total: number, oldSelf: number, oldTotal: number]} Row
 *
 * @typedef {object} Data
 * @property {Side} now
 * @property {Side} [old] in a diff
 * @property {boolean} [inBytes] a diff compares sizes, and not shares
 * @property {boolean} [hasVerdicts] a diff can tell chance from change
 * @property {boolean} hasLines frames show current lines; the table shows lines of definition
 * @property {string[]} notes
 * @property {Name[]} legend
 * @property {Name[]} frames
 * @property {number[][]} stacks each: how many frames it shares with the one before, its weight,
 *     its old weight, and its other frames
 * @property {Row[]} functions
 *
 * @typedef {{frames: number[], now: number, old: number}} Stack
 *
 * @typedef {object} Box
 * @property {Name} name
 * @property {Box | null} caller
 * @property {number} level
 * @property {number} now
 * @property {number} old
 * @property {Stack[]} stacks those that go on above it, until calleesOf has dealt them out
 * @property {Box[] | null} callees
 */

// A page with several modes has the data of each.
const sources = [...document.querySelectorAll("script")].filter((s) => s.type.endsWith("json"));
const source = sources.find((s) => `#${s.dataset.mode}` === window.location.hash) ?? sources[0];

/** @type {Data} */
const data = JSON.parse(source.textContent ?? "");

/** @type {Stack[]} */
const stacks = [];
for (const stack of data.stacks) {
    const shared = stacks.length ? stacks[stacks.length - 1].frames.slice(0, stack[0]) : [];
    stacks.push({ frames: shared.concat(stack.slice(3)), now: stack[1], old: stack[2] });
}

/**
 * @param {boolean} inverted merge stacks from the leaf
 * @returns {Box}
 */
function buildTree(inverted) {
    return {
        name: ["all", "#bfc5cc"],
        caller: null,
        level: 0,
        now: data.now.total,
        old: data.old?.total ?? 0,
        stacks: inverted ? stacks.map((s) => ({ ...s, frames: [...s.frames].reverse() })) : stacks,
        callees: null,
    };
}

/**
 * In alphabetical order. They are worked out when first shown, which keeps a large profile quick.
 * @param {Box} box
 */
function calleesOf(box) {
    if (box.callees) return box.callees;
    /** @type {Map<string, Box>} */
    const byText = new Map();
    for (const stack of box.stacks) {
        if (stack.frames.length === box.level) continue;
        const name = data.frames[stack.frames[box.level]];
        let callee = byText.get(name[0]);
        if (!callee) {
            const level = box.level + 1;
            callee = { name, caller: box, level, now: 0, old: 0, stacks: [], callees: null };
            byText.set(name[0], callee);
        }
        callee.now += stack.now;
        callee.old += stack.old;
        callee.stacks.push(stack);
    }
    box.stacks = [];
    box.callees = [...byText.values()].sort((a, b) => (a.name[0] < b.name[0] ? -1 : 1));
    return box.callees;
}

/**
 * The weight of the stacks that have a matching frame.
 * @param {(text: string) => boolean} matches
 * @param {"now" | "old"} side
 */
function matchedWeight(matches, side) {
    const verdicts = data.frames.map(([text]) => matches(text));
    return stacks.reduce((sum, s) => sum + (s.frames.some((f) => verdicts[f]) ? s[side] : 0), 0);
}

/**
 * @param {number} weight
 * @param {Side} side
 */
function percentOf(weight, side) {
    return side.total ? (100 * weight) / side.total : 0;
}

/**
 * @param {number} weight
 * @param {Side} side
 */
function formatWeight(weight, side) {
    if (side.unit === "bytes") {
        const power = Math.min(6, Math.floor(Math.log2(Math.max(weight, 1)) / 10));
        const amount = (weight / 1024 ** power).toFixed(1);
        return power ? `${amount} ${"KMGTPE"[power - 1]}B` : `${weight} B`;
    }
    if (side.unit !== "microseconds") {
        const word = weight === 1 ? side.unit.replace(/s$/, "") : side.unit;
        return `${weight.toLocaleString("en")} ${word}`.trimEnd();
    }
    if (weight >= 1e6) return `${(weight / 1e6).toFixed(2)} s`;
    return weight >= 1e3 ? `${(weight / 1e3).toFixed(1)} ms` : `${weight.toFixed(0)} µs`;
}

/**
 * The sampling error of a share as " ±1.2", or "" if it cannot be told.
 * @param {number} weight
 * @param {Side} side
 */
function errorOf(weight, side) {
    if (!side.observations) return "";
    const z = 1.96;
    const [count, share] = [side.observations, percentOf(weight, side) / 100];
    const spread = z * Math.sqrt(Math.max(0, count * share * (1 - share)) + (z * z) / 4);
    const points = (100 * (spread + z * z * Math.abs(0.5 - share))) / (count + z * z);
    return ` ±${Math.min(100, Math.ceil(10 * (points + side.unsampled)) / 10).toFixed(1)}`;
}

/**
 * @param {number} oldWeight
 * @param {number} newWeight
 */
function changeOf(oldWeight, newWeight) {
    const { now, old = now } = data;
    if (data.inBytes) {
        const growth = newWeight - oldWeight;
        const error = 3 * Math.sqrt((oldWeight * old.total) / old.observations
            + (newWeight * now.total) / now.observations);
        return {
            points: (100 * growth) / Math.max(1, old.total, now.total),
            text: `${growth < 0 ? "−" : "+"}${formatWeight(Math.abs(growth), now)}`,
            isChance: Boolean(data.hasVerdicts) && Math.abs(growth) <= error,
        };
    }
    const [before, after] = [percentOf(oldWeight, old), percentOf(newWeight, now)];
    const [m, n] = [old.observations, now.observations];
    const pooled = (before * m + after * n) / (m + n);
    const variance = Math.max(0, pooled * (100 - pooled)) * (1 / m + 1 / n);
    const error = m && n ? 3 * Math.sqrt(variance) + old.unsampled + now.unsampled : -1;
    const points = after - before;
    const text = `${points < 0 ? "−" : "+"}${Math.abs(points).toFixed(1)}`;
    return { points, text, isChance: Math.abs(points) <= error };
}
