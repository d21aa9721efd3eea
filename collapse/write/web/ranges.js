// Choosing ranges of time: by dragging, by keys and by typing.

const LEAST_DRAG = 3; // in pixels
const NO_COMPARISON = { ...periodSettings("old-", null), "old-widths": null };

let setsOldNext = false; // after "Compare", the next drag is the range to compare with
/** @type {{x: number, prefix: "" | "old-"} | null} */
let drag = null;

/**
 * @param {"" | "old-"} prefix
 * @param {Period | null} period
 */
function shade(prefix, period) {
    const [element, axis] = [byId(`${prefix}shade`), currentAxis()];
    element.hidden = !period || period.to <= axis.from || period.from >= axis.to;
    if (!period) return;
    const [left, right] = [period.from, period.to].map((time) =>
        Math.min(1, Math.max(0, placeOf(time, axis))),
    );
    element.style.left = `${100 * left}%`;
    element.style.width = `${100 * (right - left)}%`;
}

/**
 * @param {"" | "old-"} prefix
 * @param {Period} period
 */
function showBounds(prefix, period) {
    const whole = extentOf(recordedMeasure());
    for (const bound of /** @type {const} */ (["from", "to"])) {
        const input = field(prefix + bound);
        const date = whole.to - whole.from > DAY / 2 ? `${dateOf(period[bound])} ` : "";
        input.value = date + clockOf(period[bound]);
        input.style.width = `calc(${input.value.length}ch + 16px)`;
        input.setCustomValidity("");
    }
}

function drawRanges() {
    const [period, old] = [chosenPeriod(""), chosenPeriod("old-")];
    shade("", showsStalls() ? null : period);
    shade("old-", showsStalls() ? null : old);
    showBounds("", period ?? extentOf(recordedMeasure()));
    if (old) showBounds("old-", old);
    byId("shade").textContent = old ? "new" : "";
    byId("old-range").hidden = !old;
    pressed(byId("compare"), Boolean(old)).hidden = !period && !old;
    byId("magnify").hidden = !period;
    byId("whole").hidden = !address.has("axis-from");
    showTimelineHint();
}

function showTimelineHint() {
    const period = chosenPeriod("");
    const flags = period && `report --from ${fullTime(period.from)} --to ${fullTime(period.to)}`;
    byId("reading").textContent = setsOldNext
        ? "Now drag over the old range, to compare with."
        : chosenPeriod("old-")
          ? "Drag to set the new range, and Shift+drag the old one."
          : (flags ?? "Drag over a range to see only that time.");
}

/**
 * Kept within the recording, and at least a step long.
 * @param {number} one
 * @param {number} other
 * @returns {Period}
 */
function periodBetween(one, other) {
    const [{ step }, whole] = [recordedMeasure(), extentOf(recordedMeasure())];
    const low = Math.floor(Math.min(one, other) / step) * step;
    const high = Math.ceil(Math.max(one, other) / step) * step;
    const from = Math.min(Math.max(low, whole.from), whole.to - step);
    return { from, to: Math.max(Math.min(high, whole.to), from + step) };
}

/**
 * @param {"" | "old-"} prefix
 * @param {Period | null} period
 */
function choosePeriod(prefix, period, gesture = "") {
    setsOldNext = false;
    go({ ...periodSettings(prefix, period), stall: null }, gesture);
}

/** @param {number} x in the window */
function timeAt(x) {
    const [{ left, width }, { from, to }] = [byId("tracks").getBoundingClientRect(), currentAxis()];
    return from + (to - from) * Math.min(1, Math.max(0, (x - left) / width));
}

/** @param {PointerEvent} event */
function onTimelineMove({ clientX, target }) {
    if (drag) {
        const period = periodBetween(timeAt(drag.x), timeAt(clientX));
        shade(drag.prefix, period);
        showBounds(drag.prefix, period);
        byId("reading").textContent = formatLength(period.to - period.from);
        return;
    }
    const [time, reading] = [timeAt(clientX), readingOfRow.get(/** @type {Element} */ (target))];
    if (reading) byId("reading").textContent = `${clockOf(time)}  ${reading(time)}`;
}

/** @param {PointerEvent} event */
function onTimelineUp({ clientX }) {
    if (!drag) return;
    const { x, prefix } = drag;
    drag = null;
    if (Math.abs(clientX - x) < LEAST_DRAG) drawRanges();
    else choosePeriod(prefix, periodBetween(timeAt(x), timeAt(clientX)));
}

/**
 * The arrows move the range by its length, and with Shift only its end.
 * @param {KeyboardEvent} event
 */
function onTimelineKey(event) {
    const way = Number(event.key === "ArrowRight") - Number(event.key === "ArrowLeft");
    if (event.key === "Enter" && chosenPeriod("")) byId("magnify").click();
    if (!way || isBrowserKey(event)) return;
    event.preventDefault();
    const [axis, period, { step }] = [currentAxis(), chosenPeriod(""), recordedMeasure()];
    const stride = roundLength(Math.max(step, (axis.to - axis.from) / 40));
    const length = period ? period.to - period.from : stride;
    const from = !period
        ? axis.from
        : event.shiftKey
          ? period.from
          : Math.max(axis.from, Math.min(period.from + way * length, axis.to - length));
    const growth = period && event.shiftKey ? way * stride : 0;
    choosePeriod("", periodBetween(from, from + Math.max(step, length + growth)), "arrows");
}

/**
 * @param {"" | "old-"} prefix
 * @param {"from" | "to"} bound
 */
function onBoundTyped(prefix, bound) {
    const [input, whole] = [field(prefix + bound), extentOf(recordedMeasure())];
    const time = parseClock(input.value, (whole.from + whole.to) / 2);
    if (!(time >= whole.from - MINUTE && time <= whole.to + MINUTE)) {
        input.setCustomValidity(`Give a time from ${clockOf(whole.from)} to ${clockOf(whole.to)}.`);
        input.reportValidity();
        return;
    }
    const { from, to } = chosenPeriod(prefix) ?? whole;
    if (bound === "from") choosePeriod(prefix, periodBetween(time, time < to ? to : whole.to));
    else choosePeriod(prefix, periodBetween(from < time ? from : whole.from, time));
}

/** Begins with as long a time just before the range, or else just after it. */
function toggleComparison() {
    const period = chosenPeriod("");
    setsOldNext = !chosenPeriod("old-");
    if (!period || !setsOldNext) return go(NO_COMPARISON);
    const length = period.to - period.from;
    const from =
        period.from - length >= extentOf(recordedMeasure()).from ? period.from - length : period.to;
    return go({ ...periodSettings("old-", periodBetween(from, from + length)), stall: null });
}

function listenToTimeline() {
    const tracks = byId("tracks");
    tracks.addEventListener("pointerdown", (event) => {
        if (event.button || /** @type {Element} */ (event.target).closest("button")) return;
        drag = { x: event.clientX, prefix: event.shiftKey || setsOldNext ? "old-" : "" };
        tracks.setPointerCapture(event.pointerId);
    });
    tracks.addEventListener("pointermove", onTimelineMove);
    tracks.addEventListener("pointerup", onTimelineUp);
    tracks.addEventListener("pointercancel", () => {
        drag = null;
        drawRanges();
    });
    tracks.addEventListener("pointerleave", showTimelineHint);
    tracks.addEventListener("keydown", onTimelineKey);
    for (const prefix of /** @type {const} */ (["", "old-"])) {
        for (const bound of /** @type {const} */ (["from", "to"])) {
            byId(prefix + bound).addEventListener("change", () => onBoundTyped(prefix, bound));
        }
    }
    byId("compare").addEventListener("click", toggleComparison);
    byId("magnify").addEventListener("click", () => go(periodSettings("axis-", chosenPeriod(""))));
    byId("whole").addEventListener("click", () => go(periodSettings("axis-", null)));
    byId("lane-key").addEventListener("change", () => go({ lanes: field("lane-key").value }));
    darkScheme.addEventListener("change", draw);
}
