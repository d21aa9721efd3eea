// Stalls: their marks on the timeline, their list, and the account of the chosen one.

const MOST_LISTED_STALLS = 200;
const MARK_WIDTH = 8;
const MARK_LABEL_WIDTH = 64;
const CALLERS_TOLD = 3;
const STATES = ["running", "blocked", "waiting for a CPU", "off the CPU"];

const stallNumbers = new Map(recording.stalls?.map((stall, index) => [stall, `${index + 1}`]));

/**
 * @param {Stall} stall
 * @returns {Period}
 */
function periodOfStall({ start, duration }) {
    return { from: start, to: start + duration / 1000 };
}

/** Longest first. A filter on a label that no stall has, such as the activity, leaves them all. */
const filteredStallsFor = remembered(
    /** @param {string} filters */
    (filters) => {
        const all = (recording.stalls ?? []).map((stall) => ({
            stall,
            labels: new Map(stall.labels),
        }));
        const wanted = /** @type {string[][]} */ (JSON.parse(filters)).filter(([key]) =>
            all.some(({ labels }) => labels.has(key)),
        );
        return all
            .filter(({ labels }) =>
                wanted.every(([key, value]) => (labels.get(key) ?? "") === value),
            )
            .map(({ stall }) => stall);
    },
);

function filteredStalls() {
    return filteredStallsFor(JSON.stringify(conditions()));
}

/** @param {Period} axis */
function visibleStalls(axis) {
    return filteredStalls().filter(
        (stall) => stall.start < axis.to && periodOfStall(stall).to > axis.from,
    );
}

/** @param {Stall} stall */
function lengthOfStall({ duration, end }) {
    const length = duration < 1e6 ? `${fixed(duration / 1000, 0)} ms` : formatTime(duration);
    return end === "goes on" ? `${length}+` : length;
}

/** @param {Stall} stall */
function placeOfStall({ labels, program }) {
    const values = new Map(labels);
    return (
        values.get("service") ?? `${program} ${values.get("tid") ?? values.get("pid") ?? ""}`.trim()
    );
}

/**
 * Microseconds in each of STATES.
 * @param {Stall} stall
 */
function timesOfStall({ inState, duration }) {
    return [...inState, Math.max(0, duration - inState.reduce((a, b) => a + b))];
}

/** @param {Stall} stall */
function stateBar(stall) {
    return make(
        "span.states",
        ...timesOfStall(stall).map((time, state) => {
            const part = make(`i.state-${state}`);
            part.style.flexGrow = `${time}`;
            return part;
        }),
    );
}

/**
 * A second press closes it.
 * @param {string} number or "all"
 * @param {string} where tells its buttons apart
 * @param {...(string | Node)} content
 */
function stallButton(number, where, ...content) {
    const isChosen = setting("stall") === number;
    const choose = () => {
        go({ stall: isChosen ? null : number, zoom: null, "inverted-zoom": null, pick: null });
        byId("stall").scrollIntoView({ block: "nearest" });
    };
    return pressed(button(`${where} ${number}`, choose, ...content), isChosen);
}

/**
 * Where marks would cover each other, the longest stall gets the place.
 * @param {Period} axis
 */
function drawStallMarks(axis) {
    byId("marks").hidden = byId("marks-name").hidden = !recording.stalls?.length;
    const pixels = byId("tracks").clientWidth;
    const stalls = visibleStalls(axis);
    /** @type {{left: number, right: number}[]} */
    const taken = [];
    /** @type {(left: number, right: number) => boolean} */
    const take = (left, right) =>
        right <= pixels &&
        left >= 0 &&
        !taken.some((other) => left < other.right && right > other.left) &&
        taken.push({ left, right }) > 0;
    const marks = stalls.flatMap((stall) => {
        const [from, to] = Object.values(periodOfStall(stall)).map(
            (time) => pixels * placeOf(time, axis),
        );
        const left = Math.max(0, Math.min(from, pixels - MARK_WIDTH));
        const right = Math.min(pixels, Math.max(to, left + MARK_WIDTH));
        if (!take(left, right) && stall !== chosenStall()) return [];
        const mark = stallButton(stallNumbers.get(stall) ?? "", "mark");
        const height = 30 + (70 * stall.duration) / (stalls[0].duration || 1);
        // In percent, like the lanes, which a scroll bar may yet narrow.
        const place = `left:${(100 * left) / pixels}%`;
        mark.style.cssText = `${place};width:${right - left}px;height:${height}%`;
        mark.tabIndex = -1; // the list has them for the keyboard
        titled(
            mark,
            `${lengthOfStall(stall)} in ${placeOfStall(stall)} at ${clockOf(stall.start)}`,
        );
        return { stall, mark, left, right };
    });
    for (const { stall, mark, left, right } of marks) {
        const side = take(right, right + MARK_LABEL_WIDTH)
            ? "after"
            : take(left - MARK_LABEL_WIDTH, left) && "before";
        if (side) mark.append(make(`span.${side}`, lengthOfStall(stall)));
    }
    byId("marks").replaceChildren(...marks.map(({ mark }) => mark));
}

function drawStallList() {
    byId("stalls").hidden = !recording.stalls?.length;
    const stalls = filteredStalls();
    const listed = stalls.slice(0, MOST_LISTED_STALLS);
    const tabStop = listed.find((stall) => stall === chosenStall()) ?? listed[0];
    const items = listed.map((stall) => {
        const line = stallButton(stallNumbers.get(stall) ?? "", "stall");
        line.append(make("b", lengthOfStall(stall)), " ", make("span", clockOf(stall.start, 1000)));
        line.append(" ", make("span.place", placeOfStall(stall)), stateBar(stall));
        line.tabIndex = stall === tabStop ? 0 : -1; // the arrows reach the others
        return make("li", line);
    });
    const more = stalls.length - items.length + (recording.stallsLeftOut ?? 0);
    if (more) items.push(make("li.faint", `and ${formatCount(more, "shorter ones")}`));
    const count = formatCount(stalls.length, "stalls");
    byId("stall-heading").replaceChildren(
        make("h2", stalls.length > 1 ? `${count}, longest first` : count),
        stalls.length > 1 ? stallButton("all", "stall", "Add all up") : "",
    );
    const { scrollTop } = byId("stall-list");
    byId("stall-list").replaceChildren(...items);
    byId("stall-list").scrollTop = scrollTop;
}

/**
 * The deepest frame that has half of a state's time, and the application's frames that led there.
 * @param {Scene} scene of one stall
 * @param {string} state
 */
function mainStackOf({ measure: { names, functions }, tree, now }, state) {
    const marker = functions.get(`[${state}]`);
    const start = tree.names.findIndex(
        (name, node) => node > 0 && name === marker && now.total[node] > 0,
    );
    if (start < 0) return "";
    const frames = [];
    for (let node = tree.firstChild[start]; node;) {
        const hasHalf = 2 * now.total[node] >= now.total[start];
        if (hasHalf) frames.push(names[tree.names[node]]);
        node = hasHalf ? tree.firstChild[node] : tree.nextSibling[node];
    }
    const [leaf, ...callers] = frames.reverse();
    const told = callers.some(isApplication) ? callers.filter(isApplication) : callers;
    if (!leaf) return "in several stacks";
    return [leaf, ...told.slice(0, CALLERS_TOLD)].map(({ short }) => short).join(" ← ");
}

/** @param {Stall} stall */
function showSamplesOf(stall) {
    const { from, to } = periodOfStall(stall);
    const around = Math.max(2000, 3 * (to - from));
    go({
        ...periodSettings("", periodBetween(from, to)),
        ...periodSettings("axis-", periodBetween(from - around, to + around)),
        ...NO_COMPARISON,
        stall: null,
        zoom: null,
        "inverted-zoom": null,
    });
}

function drawStall() {
    const stall = chosenStall();
    byId("stall").hidden = !stall;
    if (!stall) return;
    const labels = new Map(stall.labels);
    const ending = { ended: "", "goes on": " It had not ended.", cut: " Its thread ended in it." };
    const who = labels.has("service") ? `service ${labels.get("service")}` : stall.program;
    const rest = [...labels].filter(([key]) => key !== "service").map((pair) => pair.join(" "));
    const rows = timesOfStall(stall).flatMap((time, state) =>
        state < 3 || time >= 1000
            ? make(
                  "li",
                  make("span", make(`i.swatch.state-${state}`), STATES[state]),
                  " ",
                  make("b", time ? formatTime(time) : "none"),
                  " ",
                  make("code", mainStackOf(currentScene(), STATES[state])),
              )
            : [],
    );
    byId("stall").replaceChildren(
        make(
            "div.bar",
            make("h2", `${lengthOfStall(stall)} stall in ${who}`),
            make(
                "span.grow",
                `at ${clockOf(stall.start)} on ${dateOf(stall.start)}, ${ZONE_NAME}.`,
                ending[stall.end],
                " ",
                make("span.faint", [stall.entry, ...rest].join(", ")),
            ),
            recordedMeasure().events.count
                ? button("around", () => showSamplesOf(stall), "All samples of that time")
                : "",
            button("close", () => go({ stall: null, zoom: null, "inverted-zoom": null }), "Close"),
        ),
        stateBar(stall),
        make("ul", ...rows),
    );
}
