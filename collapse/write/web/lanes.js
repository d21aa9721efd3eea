// The timeline's rows: the weight of each thread, service or other label in each slice of time.

const MOST_LANES = 8;
const STALLS_WITH_LANES = 3;
const NARROWEST_SLICE = 2; // in pixels

/**
 * @typedef {object} Lane
 * @property {string} text
 * @property {string} key of the label that picks its samples; "" if none does
 * @property {string} value
 *
 * @typedef {Period & {slice: number, count: number}} Slices
 */

/**
 * Threads share names, so they go by their ids.
 * @param {Labels} labels
 * @param {string} key
 * @returns {Lane}
 */
function laneOf(labels, key) {
    const [value, tid] = [labels.get(key) ?? "", key === "thread" && labels.get("tid")];
    if (tid) return { text: `${value} ${tid}`.trim(), key: "tid", value: tid };
    return { text: value || (key ? `(no ${key})` : "all"), key, value };
}

/** @param {Measure} measure */
function laneKeyOf({ keys }) {
    const wanted = address.has("lanes") ? [setting("lanes")] : ["service", "thread", "tid", "pid"];
    return wanted.find((key) => keys.includes(key)) ?? "";
}

/**
 * All the time that there is anything to show of.
 * @param {Measure} measure one with events
 * @returns {Period}
 */
function extentOf({ written: { start, end }, events, step }) {
    const from = Math.min(start || Infinity, events.times[0]);
    const to = Math.max(end ?? 0, events.end);
    return { from: Math.floor(from / step) * step, to: Math.ceil(to / step) * step };
}

/**
 * A slice is whole steps, and holds a few samples of each thread unless only a moment is shown.
 * @param {Measure} measure
 * @param {Period} axis
 * @param {number} pixels
 * @returns {Slices}
 */
function slicesOf({ step, written }, { from, to }, pixels) {
    const few = Math.min(9000 / (written.now.hertz || 100), (to - from) / 50);
    const least = Math.max(step, few, ((to - from) * NARROWEST_SLICE) / Math.max(pixels, 1));
    const slice = Math.ceil(roundLength(least) / step) * step;
    const first = Math.floor(from / slice) * slice;
    const count = Math.ceil((to - first) / slice);
    return { from: first, to: first + count * slice, slice, count };
}

/**
 * @param {Measure} measure
 * @param {Slices} slices
 * @param {Int32Array} rowOf each stack, or -1
 * @param {number} rowCount
 */
function sliceWeights({ events }, { from, to, slice, count }, rowOf, rowCount) {
    const rows = Array.from({ length: rowCount }, () => new Float64Array(count));
    const { times, spans, weights, stacks } = events;
    for (
        let event = firstEventAt(events, from);
        event < events.count && times[event] < to;
        event++
    ) {
        if (rowOf[stacks[event]] < 0) continue;
        const row = rows[rowOf[stacks[event]]];
        let index = Math.floor((times[event] - from) / slice);
        if (!spans[event]) {
            if (index >= 0) row[index] += weights[event];
            continue;
        }
        const end = Math.min(to, times[event] + spans[event]);
        for (index = Math.max(index, 0); from + index * slice < end; index++) {
            const start = from + index * slice;
            const overlap = Math.min(end, start + slice) - Math.max(times[event], start);
            row[index] += (weights[event] * overlap) / spans[event];
        }
    }
    return rows;
}

/**
 * The heaviest lanes, and one for all others. Gives each label set's, too. The chosen lane and
 * those of the longest stalls are there however light they are: a blocked thread has no samples.
 * @param {Measure} measure
 * @param {string} key
 * @param {Uint8Array} passing
 */
function chooseLanes({ labelSets, stacks }, key, passing) {
    /** @type {Map<string, Lane & {weight: number}>} */
    const byText = new Map();
    /** @param {Labels} labels */
    const laneFor = (labels) => {
        const lane = laneOf(labels, key);
        const weight = isChosenLane(lane) ? Infinity : 0;
        const known = byText.get(lane.text) ?? { ...lane, weight };
        byText.set(lane.text, known);
        return known;
    };
    const ofSets = labelSets.map(laneFor);
    for (const { labels } of filteredStalls().slice(0, STALLS_WITH_LANES)) {
        laneFor(new Map(labels)).weight = Infinity;
    }
    stacks.labelSets.forEach(
        (set, stack) => (ofSets[set].weight += stacks.weights[stack] * passing[stack]),
    );
    const all = [...byText.values()]
        .filter(({ weight }) => weight)
        .sort((a, b) => b.weight - a.weight || 0);
    /** @type {Lane[]} */
    const lanes = all
        .slice(0, all.length > MOST_LANES + 1 ? MOST_LANES : undefined)
        .sort((a, b) => a.text.localeCompare(b.text, "en", { numeric: true }));
    const rowOfSet = ofSets.map((lane) =>
        lanes.includes(lane) ? lanes.indexOf(lane) : lanes.length,
    );
    const others = all.length - lanes.length;
    if (others) lanes.push({ text: `${others} others`, key: "", value: "" });
    return { lanes, rowOfSet };
}

/**
 * A filter on the lanes' own label leaves the other lanes in sight.
 * @param {Measure} measure
 * @param {string} key
 * @param {Slices} slices
 */
function lanesOf(measure, key, slices) {
    const own = key === "thread" ? "tid" : key;
    const hidesIdle = isOn("no-idle");
    const others = conditions().filter(([other]) => other !== own);
    const passing = passingStacks(measure, others, hidesIdle);
    const { lanes, rowOfSet } = chooseLanes(measure, key, passing);
    const sets = measure.stacks.labelSets;
    const laneRows = sets.map((set, stack) => (passing[stack] ? rowOfSet[set] : -1));
    const rows = sliceWeights(measure, slices, laneRows, lanes.length + 1);
    const collects = passingStacks(measure, [...conditions(), ["activity", "gc"]], hidesIdle);
    const onlyRow = sets.map((_, stack) => collects[stack] - 1);
    const collector = collects.includes(1) ? sliceWeights(measure, slices, onlyRow, 1)[0] : null;
    return { lanes: lanes.map((lane, index) => ({ ...lane, weights: rows[index] })), collector };
}

/** @param {Lane} lane */
function isChosenLane({ key, value }) {
    return address.get(WHERE + key) === value;
}

/** The heaps of the service or process that the filters ask for, the largest first. */
function shownHeaps() {
    const [service, pid] = [setting(`${WHERE}service`), setting(`${WHERE}pid`)];
    return (recording.heaps ?? []).filter(
        ({ name }) =>
            (!service || `${name} :`.startsWith(`service ${service} :`)) &&
            (!pid || name.startsWith("service ") || `${name},`.includes(`, pid ${pid},`)),
    );
}
