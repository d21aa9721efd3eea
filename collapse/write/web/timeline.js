// Drawing the timeline. A short time has bars, and a long one is a heat map.

const LONGEST_WITH_BARS = MINUTE;
const MOST_HEAPS = 5;
const AXIS_LABEL_WIDTH = 80;

/** @type {WeakMap<Element, (time: number) => string>} what a row says under the pointer */
const readingOfRow = new WeakMap();
const darkScheme = window.matchMedia("(prefers-color-scheme: dark)");

/** The time that the timeline shows. */
function currentAxis() {
    const [measure, whole] = [recordedMeasure(), extentOf(recordedMeasure())];
    const wanted = periodIn("axis-", measure.step) ?? whole;
    const [from, to] = [Math.max(wanted.from, whole.from), Math.min(wanted.to, whole.to)];
    return from < to ? { from, to } : whole;
}

/**
 * As a fraction of the timeline's width.
 * @param {number} time
 * @param {Period} axis
 */
function placeOf(time, { from, to }) {
    return (time - from) / (to - from);
}

/** @param {string} name of a variable in page.css */
function themeColour(name) {
    return window.getComputedStyle(document.body).getPropertyValue(`--${name}`);
}

/**
 * Adds a row, and returns its canvas's pen.
 * @param {HTMLElement} label
 * @param {number} height
 * @param {(time: number) => string} reading
 */
function addRow(label, height, reading) {
    const canvas = /** @type {HTMLCanvasElement} */ (make("canvas"));
    const ratio = window.devicePixelRatio;
    [canvas.width, canvas.height] = [byId("tracks").clientWidth * ratio, height * ratio];
    canvas.style.height = label.style.height = label.style.lineHeight = `${height}px`;
    readingOfRow.set(canvas, reading);
    byId("lane-names").append(label);
    byId("lanes").append(canvas);
    return /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Float64Array} weights
 * @param {number} peak
 * @param {Slices} slices
 * @param {Period} axis
 */
function paintSlices(pen, weights, peak, { from, slice }, axis) {
    const { width, height } = pen.canvas;
    const edge = (/** @type {number} */ index) =>
        Math.round(width * placeOf(from + index * slice, axis));
    const hasBars = axis.to - axis.from <= LONGEST_WITH_BARS;
    weights.forEach((weight, index) => {
        if (!weight) return;
        const part = Math.min(1, weight / peak);
        const bar = hasBars ? Math.max(1, part * height) : height;
        pen.globalAlpha = hasBars ? 1 : 0.12 + 0.88 * part;
        pen.fillRect(edge(index), height - bar, edge(index + 1) - edge(index), bar);
    });
    pen.globalAlpha = 1;
}

/**
 * @param {string} name
 * @param {Float64Array} weights
 * @param {Slices} slices
 * @returns {(time: number) => string}
 */
function rateReading(name, weights, { from, slice }) {
    const scale = recordedMeasure().written.now;
    return (time) =>
        `${name}: ${formatRate(weights[Math.floor((time - from) / slice)] ?? 0, slice, scale)}`;
}

/**
 * Returns the weight that fills a slice.
 * @param {ReturnType<typeof lanesOf>["lanes"]} lanes
 * @param {Slices} slices
 * @param {Period} axis
 */
function drawLanes(lanes, slices, axis) {
    const single = lanes.filter(({ key }) => key || lanes.length === 1);
    const peak = single.reduce(
        (most, { weights }) => weights.reduce((a, b) => Math.max(a, b), most),
        0,
    );
    const height = Math.min(40, Math.max(15, Math.floor(80 / lanes.length)));
    const hasChoice = lanes.some(isChosenLane);
    const key = laneKeyOf(recordedMeasure());
    const stalls = visibleStalls(axis).map((stall) => ({
        stall,
        lane: laneOf(new Map(stall.labels), key),
    }));
    for (const lane of lanes) {
        const toggle = () => go({ [WHERE + lane.key]: isChosenLane(lane) ? null : lane.value });
        const label = lane.key
            ? pressed(button(`lane ${lane.text}`, toggle, lane.text), isChosenLane(lane))
            : make("div", lane.text);
        const pen = addRow(
            titled(label, lane.text),
            height,
            rateReading(lane.text, lane.weights, slices),
        );
        pen.fillStyle = themeColour(hasChoice && !isChosenLane(lane) ? "edge" : "load");
        paintSlices(pen, lane.weights, peak, slices, axis);
        pen.fillStyle = themeColour("stall");
        const { width } = pen.canvas;
        for (const { stall } of stalls.filter((each) => each.lane.text === lane.text)) {
            const [left, right] = Object.values(periodOfStall(stall)).map(
                (t) => width * placeOf(t, axis),
            );
            pen.fillRect(left, 0, Math.max(3, right - left), pen.canvas.height / 3);
        }
    }
    const look = axis.to - axis.from <= LONGEST_WITH_BARS ? "full height" : "full colour";
    const rate = formatRate(peak, slices.slice, recordedMeasure().written.now);
    byId("scale").textContent = `${look} is ${rate}`;
    return peak;
}

/**
 * Samples in the collector, and a tick where a collection was seen to complete.
 * @param {Float64Array | null} weights
 * @param {number} peak of the lanes
 * @param {Slices} slices
 * @param {Period} axis
 */
function drawCollector(weights, peak, slices, axis) {
    const completed = shownHeaps().flatMap(({ collections }) => collections);
    if (!weights && !completed.length) return;
    const rate = weights ? rateReading("collector", weights, slices) : () => "collector";
    const pen = addRow(
        make("div.faint", "collector"),
        15,
        (time) => rate(time) + (completed.length ? "; a tick is a completed collection" : ""),
    );
    const { width, height } = pen.canvas;
    pen.fillStyle = themeColour("collector");
    if (weights) paintSlices(pen, weights, peak, slices, axis);
    pen.fillStyle = themeColour("ink");
    for (const time of completed)
        pen.fillRect(Math.round(width * placeOf(time, axis)), 0, 1, height / 3);
}

/** @param {Period} axis */
function drawHeaps(axis) {
    const heaps = shownHeaps()
        .map((heap) => ({
            ...heap,
            peak: heap.points.reduce((most, [, bytes]) => Math.max(most, bytes), 1),
        }))
        .sort((a, b) => b.peak - a.peak)
        .slice(0, MOST_HEAPS);
    if (!heaps.length) return;
    const { peak } = heaps[0];
    /** @param {number} time */
    const reading = (time) =>
        heaps
            .map(({ name, points }) => {
                const [, bytes] = points.filter(([at]) => at <= time).pop() ?? points[0];
                return `${name}: ${formatSize(bytes)}`;
            })
            .join("; ");
    const label = titled(
        make("div.faint", `heap, up to\n${formatSize(peak)}`),
        "The largest heaps",
    );
    const pen = addRow(label, 30, reading);
    label.style.lineHeight = "15px";
    const { width, height } = pen.canvas;
    [pen.strokeStyle, pen.lineWidth] = [themeColour("heap"), 1.25 * window.devicePixelRatio];
    heaps.forEach(({ points }, index) => {
        pen.globalAlpha = index ? 0.45 : 1;
        pen.beginPath();
        const places = points.map(([time, bytes]) => [
            width * placeOf(time, axis),
            height - 2 - ((height - 4) * bytes) / peak,
        ]);
        for (const [x, y] of places) pen.lineTo(x, y);
        const [x, y] = places[places.length - 1];
        pen.arc(x, y, pen.lineWidth, 0, 2 * Math.PI); // or a short series would not show
        pen.stroke();
    });
}

/** @param {Period} axis */
function drawAxis(axis) {
    const pixels = Math.max(byId("tracks").clientWidth, 1);
    const gap = roundLength(((axis.to - axis.from) * AXIS_LABEL_WIDTH) / pixels);
    const ticks = [];
    for (
        let time = Math.ceil((axis.from + ZONE_SHIFT) / gap) * gap - ZONE_SHIFT;
        placeOf(time, axis) < 1 - (0.8 * AXIS_LABEL_WIDTH) / pixels;
        time += gap
    ) {
        const isMidnight = (time + ZONE_SHIFT) % DAY === 0;
        const tick = make("span", isMidnight ? dateOf(time) : clockOf(time, gap));
        tick.style.left = `${100 * placeOf(time, axis)}%`;
        ticks.push(tick);
    }
    byId("axis").replaceChildren(...ticks);
}

/** The rows do not depend on the range, so dragging leaves them alone. */
let drawnRows = "";

/** @param {Measure} measure */
function drawRows(measure) {
    const [axis, key, pixels] = [currentAxis(), laneKeyOf(measure), byId("tracks").clientWidth];
    const wanted = JSON.stringify([
        setting("mode"),
        axis,
        key,
        pixels,
        conditions(),
        isOn("no-idle"),
        darkScheme.matches,
    ]);
    if (wanted === drawnRows) return;
    drawnRows = wanted;
    const slices = slicesOf(measure, axis, pixels);
    const { lanes, collector } = lanesOf(measure, key, slices);
    byId("lane-names").replaceChildren();
    byId("lanes").replaceChildren();
    drawCollector(collector, drawLanes(lanes, slices, axis), slices, axis);
    drawHeaps(axis);
    drawAxis(axis);
}

function drawTimeline() {
    const measure = recordedMeasure();
    byId("timeline").hidden = !measure.events.count;
    if (!measure.events.count) return;
    const [axis, key] = [currentAxis(), laneKeyOf(measure)];
    offer("lane-key", [["", "nothing"], ...measure.keys.map((each) => [each, each])], key);
    drawRows(measure);
    const steps = measure.step > TICK ? `, in steps of ${formatLength(measure.step)}` : "";
    byId("date").textContent = `${dateOf(axis.from)}, ${ZONE_NAME}${steps}`;
    drawStallMarks(axis);
    drawRanges();
}
