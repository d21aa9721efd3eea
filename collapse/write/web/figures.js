// Weights as people read them, and their statistics: those of weight.c, margin.c and diff.c.

/** @typedef {Scale & {total: number}} Side */

/**
 * @param {number} weight
 * @param {Side} side
 */
function percentOf(weight, side) {
    return side.total ? (100 * weight) / side.total : 0;
}

/** @param {number} bytes */
function formatSize(bytes) {
    const power = Math.min(6, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
    if (!power) return `${fixed(bytes, 0)} B`;
    return `${fixed(bytes / 1024 ** power, 1)} ${"KMGTPE"[power - 1]}B`;
}

/** @param {number} microseconds */
function formatTime(microseconds) {
    if (microseconds >= 1e6) return `${fixed(microseconds / 1e6, 2)} s`;
    if (microseconds >= 1e3) return `${fixed(microseconds / 1e3, 1)} ms`;
    return `${fixed(microseconds, 0)} µs`;
}

/**
 * @param {number} count
 * @param {string} plural
 */
function formatCount(count, plural) {
    const digits = `${count}`.replace(/(?<!\.\d*)\B(?=(\d{3})+(?!\d))/g, ",");
    return `${digits} ${count === 1 ? plural.replace(/s$/, "") : plural}`.trimEnd();
}

/**
 * @param {number} weight
 * @param {Scale} scale
 */
function formatWeight(weight, { unit, one }) {
    if (unit === "bytes") return formatSize(weight / one);
    return unit === "microseconds" ? formatTime(weight / one) : formatCount(weight / one, unit);
}

/**
 * @param {number} weight
 * @param {number} length of the time in which it was gained, in milliseconds
 * @param {Scale} scale
 */
function formatRate(weight, length, scale) {
    const perSecond = (1000 * weight) / length;
    const percent = (/** @type {number} */ full) => {
        const exact = (100 * perSecond) / scale.one / full;
        return fixed(exact, exact > 0 && exact < 1 ? 2 : 0);
    };
    if (scale.unit === "samples" && scale.hertz) return `${percent(scale.hertz)}% of a CPU`;
    if (scale.ofCoroutines) return `${fixed(perSecond / scale.one / 1e6, 1)} coroutines waiting`;
    if (scale.unit === "microseconds") return `${percent(1e6)}% of a thread`;
    return `${formatWeight(Math.round(perSecond), scale)} a second`;
}

/**
 * @param {number} weight
 * @param {Side} side
 */
function formatShare(weight, side, decimals = 1) {
    return `${fixed(percentOf(weight, side), decimals)}%`;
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
 * @param {Scene} scene a comparison
 * @param {number} oldWeight
 * @param {number} newWeight
 */
function changeOf({ measure, now: { side: now }, old: before }, oldWeight, newWeight) {
    const old = before?.side ?? now;
    const [m, n] = [old.observations, now.observations];
    const isGone = oldWeight > 0 && !newWeight;
    if (measure.written.inBytes) {
        const [was, is] = [oldWeight / old.one, newWeight / now.one];
        const [oldTotal, newTotal] = [old.total / old.one, now.total / now.one];
        const error = 3 * Math.sqrt((was * oldTotal) / m + (is * newTotal) / n);
        return {
            points: (100 * (is - was)) / Math.max(1, oldTotal, newTotal),
            text: `${is < was ? "−" : "+"}${formatSize(Math.abs(is - was))}`,
            isChance: measure.written.hasVerdicts && Math.abs(is - was) <= error,
            isGone,
        };
    }
    const [was, is] = [percentOf(oldWeight, old), percentOf(newWeight, now)];
    const pooled = (was * m + is * n) / (m + n);
    const variance = Math.max(0, pooled * (100 - pooled)) * (1 / m + 1 / n);
    const error = m && n ? 3 * Math.sqrt(variance) + old.unsampled + now.unsampled : -1;
    const points = is - was;
    const text = `${points < 0 ? "−" : "+"}${fixed(Math.abs(points), 1)}`;
    return { points, text, isChance: Math.abs(points) <= error, isGone };
}
