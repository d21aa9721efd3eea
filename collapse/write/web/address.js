// The view, which is all in the address, after the #. Anybody may have written that, so each reader
// checks what it gets. docs/page.md lists the keys.

/** @typedef {{from: number, to: number}} Period */

const WHERE = "where.";

let address = new URLSearchParams();
let lastGesture = "";

function readAddress() {
    const text = window.location.hash.slice(1);
    address = new URLSearchParams(/^\w+$/.test(text) ? { mode: text } : text);
    lastGesture = "";
}

/** @param {string} key */
function setting(key) {
    return address.get(key) ?? "";
}

/**
 * @param {string} key
 * @param {boolean} usually what holds if the address does not say
 */
function isOn(key, usually = false) {
    return setting(key) ? setting(key) === "1" : usually;
}

/** The labels that stacks must have. An empty value asks for none. */
function conditions() {
    return [...address]
        .filter(([key]) => key.startsWith(WHERE))
        .map(([key, value]) => [key.slice(WHERE.length), value]);
}

/**
 * As in `report`, it is widened to the steps that the samples' times are rounded to.
 * @param {"" | "old-" | "axis-"} prefix for the range, the one it is compared with, or the timeline
 * @param {number} step
 * @returns {Period | null}
 */
function periodIn(prefix, step) {
    const ticks = (/** @type {string} */ key) =>
        Math.floor(Date.parse(setting(prefix + key)) / TICK);
    const from = Math.floor((ticks("from") * TICK) / step) * step;
    const to = Math.ceil((ticks("to") * TICK) / step) * step;
    return from >= 0 && from < to && to < 2 ** 44 ? { from, to } : null;
}

/**
 * @param {"" | "old-" | "axis-"} prefix
 * @param {Period | null} period
 */
function periodSettings(prefix, period) {
    return {
        [`${prefix}from`]: period && new Date(period.from).toISOString(),
        [`${prefix}to`]: period && new Date(period.to).toISOString(),
    };
}

/** @param {Record<string, string | null>} changes null takes a key out */
function change(changes) {
    for (const [key, value] of Object.entries(changes)) {
        if (value === null) address.delete(key);
        else address.set(key, value);
    }
}

/**
 * Shows another view, from which Back returns.
 * @param {Record<string, string | null>} changes
 * @param {string} gesture steps of one gesture, such as typing, share an entry in the history
 */
function go(changes, gesture = "") {
    change(changes);
    const hash = `#${address.toString().replaceAll("%3A", ":")}`;
    try {
        if (gesture && gesture === lastGesture) window.history.replaceState(null, "", hash);
        else if (hash !== (window.location.hash || "#")) window.history.pushState(null, "", hash);
    } catch {
        // Browsers refuse very many changes in a row. The next one mends the address.
    }
    lastGesture = gesture;
    draw();
}
