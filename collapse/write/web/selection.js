// The weight of each stack in a range of time, under the filters. It must equal what `report`
// makes of --from, --to, --where and --no-idle.

/** @typedef {{weights: Float64Array, side: Side, period: Period | null}} Part */

/**
 * The first event that may reach into the time from here on.
 * @param {Measure["events"]} events
 * @param {number} from
 */
function firstEventAt({ times, count, longest }, from) {
    let [low, high] = [0, count];
    while (low < high) {
        const middle = (low + high) >>> 1;
        if (times[middle] < from - longest) low = middle + 1;
        else high = middle;
    }
    return low;
}

/**
 * The part of an event's weight that comes before a time.
 * @param {Measure["events"]} events
 * @param {number} event one with a span
 * @param {number} time
 */
function weightBefore({ times, spans, weights }, event, time) {
    const part = Math.min(Math.max(time - times[event], 0), spans[event]);
    return Math.floor((weights[event] * part) / spans[event]);
}

/**
 * @param {Float64Array} sums of the stacks
 * @param {Measure["events"]} events
 * @param {Period} period
 * @param {number} sign
 */
function addPeriod(sums, events, { from, to }, sign) {
    const { times, spans, weights, stacks, longest } = events;
    const [first, end] = [firstEventAt(events, from), firstEventAt(events, to + longest)];
    for (let event = first; event < end; event++) {
        if (longest && spans[event]) {
            const weight = weightBefore(events, event, to) - weightBefore(events, event, from);
            sums[stacks[event]] += sign * weight;
        } else if (!longest || times[event] >= from) {
            sums[stacks[event]] += sign * weights[event];
        }
    }
}

/**
 * Most of a recording is quicker to find as the whole less the rest.
 * @param {Float64Array} sums of the stacks, all 0
 * @param {Measure["events"]} events
 * @param {Period} period
 */
function weighPeriod(sums, events, { from, to }) {
    if (2 * (firstEventAt(events, to) - firstEventAt(events, from)) < events.count) {
        addPeriod(sums, events, { from, to }, 1);
        return;
    }
    sums.set(events.sums);
    addPeriod(sums, events, { from: 0, to: from }, -1);
    addPeriod(sums, events, { from: to, to: Infinity }, -1);
}

/**
 * 1 for each stack that passes.
 * @param {Measure} measure
 * @param {string[][]} wanted keys and values
 * @param {boolean} hidesIdle
 */
function passingStacks({ labelSets, stacks }, wanted, hidesIdle) {
    const passes = labelSets.map((labels) =>
        wanted.every(([key, value]) => (labels.get(key) ?? "") === value),
    );
    const passing = new Uint8Array(stacks.ends.length);
    for (let stack = 0; stack < passing.length; stack++) {
        if (passes[stacks.labelSets[stack]] && !(hidesIdle && stacks.isIdle[stack]))
            passing[stack] = 1;
    }
    return passing;
}

/**
 * @param {Measure} measure
 * @param {Period} period
 */
function partOfRecording({ written: { start = 0, end = 0 } }, { from, to }) {
    return Math.max(0, Math.min(to, end) - Math.max(from, start)) / (end - start || 1);
}

/**
 * As in copy.c, observations shrink with the sampled weight, and are rounded at each step.
 * @param {number} observations
 * @param {number[]} sampled the whole, and what each step leaves
 */
function observationsLeft(observations, sampled) {
    return sampled
        .slice(1)
        .reduce(
            (left, after, step) =>
                left && after && Math.max(1, Math.floor((left * after) / sampled[step])),
            observations,
        );
}

/**
 * Time that was not sampled still widens the error when a filter has taken it out.
 * @param {Measure} measure
 * @param {"now" | "old"} which side of a comparison
 * @param {Period | null} period
 * @param {Uint8Array} passing the stacks with the right labels
 * @param {boolean} hidesIdle
 * @returns {Part}
 */
function partOf(measure, which, period, passing, hidesIdle) {
    const { written, stacks, isUnsampled } = measure;
    const scale = written[which] ?? written.now;
    const whole = which === "old" && written.old ? stacks.oldWeights : stacks.weights;
    const weights = zerosFor(`${which} weights`, whole.length);
    if (period) weighPeriod(weights, measure.events, period);
    else weights.set(whole);
    const sampled = new Float64Array(4); // in all, in the range, with the labels, and not idle
    let unsampled = 0;
    let hidden = Math.floor(scale.hidden * (period ? partOfRecording(measure, period) : 1));
    for (let stack = 0; stack < weights.length; stack++) {
        if (isUnsampled[stack]) {
            hidden += passing[stack] ? 0 : weights[stack];
            unsampled += weights[stack] *= passing[stack];
            continue;
        }
        sampled[0] += whole[stack];
        sampled[1] += weights[stack];
        sampled[2] += weights[stack] *= passing[stack];
        if (hidesIdle && stacks.isIdle[stack]) weights[stack] = 0;
        sampled[3] += weights[stack];
    }
    const total = sampled[3] + unsampled;
    const observations = observationsLeft(scale.observations, [...sampled]);
    const points = unsampled + hidden && (100 * (unsampled + hidden)) / (total + hidden);
    return { weights, period, side: { ...scale, total, observations, unsampled: points } };
}
