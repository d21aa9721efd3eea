// Times of day, in the zone of the machine that wrote the page.

const MINUTE = 60_000;
const DAY = 1440 * MINUTE;
const ZONE_SHIFT = (recording.utcOffset ?? 0) * MINUTE;
const ZONE_SUFFIX =
    (ZONE_SHIFT < 0 ? "-" : "+") + new Date(Math.abs(ZONE_SHIFT)).toISOString().slice(11, 16);
const ZONE_NAME = ZONE_SHIFT ? `UTC${ZONE_SUFFIX}` : "UTC";

/**
 * As 2026-12-31T14:05:30.250, without the zone.
 * @param {number} time
 */
function localTime(time) {
    return new Date(time + ZONE_SHIFT).toISOString().slice(0, -1);
}

/** @param {number} time */
function dateOf(time) {
    return localTime(time).slice(0, 10);
}

/**
 * @param {number} time
 * @param {number} precision the least difference that is to show, in milliseconds
 */
function clockOf(time, precision = TICK) {
    const length = [
        [MINUTE, 5],
        [1000, 8],
        [100, 10],
        [TICK, 11],
    ].find(([at]) => precision >= at);
    return localTime(time).slice(11, 11 + (length?.[1] ?? 12));
}

/**
 * As --from and --to take it.
 * @param {number} time
 */
function fullTime(time) {
    return `${dateOf(time)}T${clockOf(time)}${ZONE_SUFFIX}`;
}

/**
 * @param {string} text a time of day, or a date and a time
 * @param {number} near picks the day, if the text has none
 * @returns {number} NaN if it is no time
 */
function parseClock(text, near) {
    const parts = /^(?:(\d{4}-\d\d-\d\d)[T ])?(\d\d?)(:\d\d(?::\d\d(?:\.\d+)?)?)$/.exec(
        text.trim(),
    );
    if (!parts) return NaN;
    const [, date, hours, rest] = parts;
    const time = Date.parse(
        `${date ?? dateOf(near)}T${hours.padStart(2, "0")}${rest}${ZONE_SUFFIX}`,
    );
    return date ? time : time + DAY * Math.round((near - time) / DAY);
}

/** @param {number} length in milliseconds */
function formatLength(length) {
    if (length < 2 * MINUTE) return length < 1000 ? `${length} ms` : `${length / 1000} s`;
    if (length < 120 * MINUTE) return `${fixed(length / MINUTE, 1)} min`;
    return `${fixed(length / MINUTE / 60, 1)} h`;
}

/**
 * The shortest round length of time that is at least this long.
 * @param {number} least
 */
function roundLength(least) {
    const seconds = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30].map((s) => 1000 * s);
    const minutes = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720].map((m) => m * MINUTE);
    return (
        [...seconds, ...minutes].find((length) => length >= least) ?? DAY * Math.ceil(least / DAY)
    );
}
