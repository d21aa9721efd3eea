// The switches above the graph, and the line that says what it shows.

const MOST_VALUES = 1000;

/**
 * Checkboxes by their keys in the address: whether each is on unless that says otherwise, and
 * whether it has anything to do.
 * @type {Record<string, [usually: boolean, applies: (scene: Scene) => unknown]>}
 */
const SWITCHES = {
    script: [
        false,
        ({ measure: { names } }) =>
            names.some(({ flags }) => !(flags & FLAG.script)) &&
            names.some(({ kind }) => kind === KIND.lua || kind === KIND.perl),
    ],
    fold: [true, ({ tree }) => tree.hasFolds && currentView() !== "table"],
    lines: [
        true,
        ({ measure, old }) => measure.written.hasLines && !old && currentView() === "flame",
    ],
    unnamed: [
        recording.listsUnnamed,
        ({ measure: { names } }) => names.some(({ flags }) => flags & FLAG.unnamed),
    ],
    "no-idle": [false, ({ measure }) => !showsStalls() && measure.stacks.isIdle.includes(1)],
    "old-widths": [false, ({ old }) => old && currentView() !== "table"],
};

const valuesFor = remembered(
    /** @type {(measure: Measure, key: string) => string[]} */
    ({ labelSets }, key) =>
        [...new Set(labelSets.map((labels) => labels.get(key) ?? ""))].slice(0, MOST_VALUES).sort(),
);

/** A value is offered behind a sign, since an empty one asks for samples without the label. */
function drawLabelControls() {
    const measure = shownMeasure();
    const keys = measure.keys.map((key) => [key, key]);
    byId("label-controls").hidden = !keys.length;
    offer(
        "by",
        [["", "nothing"], ...keys],
        measure.keys.includes(setting("by")) ? setting("by") : "",
    );
    const key =
        [field("filter-key").value, conditions()[0]?.[0], "service", ...measure.keys].find((each) =>
            measure.keys.includes(each),
        ) ?? "";
    offer("filter-key", keys, key);
    const values = valuesFor(measure, key).map((value) => [`=${value}`, value || "(none)"]);
    offer(
        "filter-value",
        [["", "any"], ...values],
        address.has(WHERE + key) ? `=${setting(WHERE + key)}` : "",
    );
    byId("filter").hidden = Boolean(chosenStall());
}

function drawControls() {
    const scene = currentScene();
    byId("modes").hidden = measureElements.length < 2;
    byId("modes").replaceChildren(
        ...measureElements.map((element) => {
            const { mode = "", title = "" } = element.dataset;
            return pressed(
                button(mode, () => go({ mode, stall: null }), title),
                element === measureElement(),
            );
        }),
    );
    const { stallLimit, stalls } = recording;
    const calm = stallLimit && !stalls?.length ? [`No stall over ${stallLimit} ms.`] : [];
    byId("notes").textContent = [...recordedMeasure().written.notes, ...calm].join("\n");
    for (const view of VIEWS) pressed(byId(`show-${view}`), view === currentView());
    for (const [key, [usually, applies]] of Object.entries(SWITCHES)) {
        field(key).checked = isOn(key, usually);
        const label = /** @type {HTMLElement} */ (field(key).parentElement);
        label.hidden = !applies(scene) && (usually || !isOn(key));
    }
    if (field("search").value !== setting("search")) field("search").value = setting("search");
    drawLabelControls();
    const { legend, changeLegend } = scene.measure.written;
    byId("legend").hidden = Boolean(scene.old) && currentView() === "table";
    byId("legend").replaceChildren(
        ...(scene.old ? changeLegend : legend).map(([text, colour]) =>
            make("span", swatch(colour), text),
        ),
    );
}

/** @param {Part} part */
function describePart({ side, period }) {
    const amount = formatWeight(side.total, side);
    if (!period) return amount;
    const length = period.to - period.from;
    return (
        `${amount} in ${formatLength(length)} from ${clockOf(period.from)}, ` +
        formatRate(side.total, length, side)
    );
}

/** @param {Scene} scene a comparison */
function describeWidths({ tree, now, old }) {
    if (!old || currentView() === "table") return "";
    if (shownSide() === "old") return " Widths are old.";
    let gone = 0;
    for (let node = 1; node < tree.count; node++) if (!now.self[node]) gone += old.self[node];
    const note = `; ${formatShare(gone, old.side)} of the old profile is in stacks not seen again`;
    return ` Widths are new${gone ? note : ""}.`;
}

/** @param {Scene} scene */
function describeRanges({ measure, now, old }) {
    const { shortRange } = measure.written;
    const untimed = now.period && measure.total - measure.events.total;
    const isShort = [now.period, old?.period].some(
        (period) => period && shortRange && period.to - period.from < shortRange.below,
    );
    return [
        untimed ? ` No range has the ${formatWeight(untimed, now.side)} without a time.` : "",
        isShort ? ` ${shortRange?.note}` : "",
    ].join("");
}

/** @param {Scene} scene */
function describeScene(scene) {
    const { measure, now, old } = scene;
    if (showsStalls()) {
        const what = chosenStall() ? "The stacks of this stall" : "All stalls";
        return `${what}: ${describePart(now)}.`;
    }
    const note = describeRanges(scene);
    const isPart = !now.period && now.side.total < measure.total;
    const whole = isPart ? ` of ${formatWeight(measure.total, now.side)}` : "";
    if (!old) return `Showing ${describePart(now)}${whole}.${note}`;
    return `Old: ${describePart(old)}. New: ${describePart(now)}.${describeWidths(scene)}${note}`;
}

function describeMatches() {
    const matches = currentMatches();
    if (!matches) return "";
    const { side } = matches;
    const [all] = matches.total;
    const whole = `${formatShare(all, side)} (${formatWeight(all, side)})`;
    const top = zoomedBox();
    if (!top.caller || currentView() === "table") return `Matched ${whole}`;
    const weight = weightOfBox(currentDrawing(), top, matches);
    const share = formatShare(weight, { ...side, total: top[shownSide()] });
    return `Matched ${share} of the zoom (${formatWeight(weight, side)}); in all, ${whole}`;
}

/**
 * What narrows the view, each with the change that undoes it. Esc takes them in this order.
 * @returns {[text: string, undo: Record<string, null>][]}
 */
function narrowings() {
    const {
        now,
        old,
        measure: { names, functions },
    } = currentScene();
    const top = zoomedBox();
    const isReached = pathOf(currentDrawing(), top) === setting(zoomKey());
    const side = (shownSide() === "old" && old ? old : now).side;
    const zoom = isReached
        ? `Zoom: ${formatShare(top[shownSide()], side)} of all`
        : "Zoom: its box has no samples here";
    const picked = names[functions.get(setting("pick")) ?? -1]?.short ?? setting("pick");
    /** @type {[unknown, string, Record<string, null>][]} */
    const all = [
        [setting(zoomKey()) && currentView() !== "table", zoom, { [zoomKey()]: null }],
        [setting("pick"), picked, { pick: null }],
        [showsStalls(), chosenStall() ? "Stall" : "Stalls", { stall: null }],
        [old?.period, "Comparison", { "old-from": null, "old-to": null, "old-widths": null }],
        [now.period, "Range", { from: null, to: null }],
    ];
    for (const [key, value] of conditions()) {
        all.push([
            !chosenStall(),
            value ? `${key} = ${value}` : `no ${key}`,
            { [WHERE + key]: null },
        ]);
    }
    return all.filter(([applies]) => applies).map(([, text, undo]) => [text, undo]);
}

function drawStatus() {
    byId("summary").textContent = describeScene(currentScene());
    byId("matched").textContent = describeMatches();
    byId("chips").replaceChildren(
        ...narrowings().map(([text, undo]) =>
            titled(
                button(`chip ${Object.keys(undo)}`, () => go(undo), make("span", text)),
                `Undo: ${text}`,
            ),
        ),
    );
}

/** @param {KeyboardEvent} event */
function onSearchKey(event) {
    if (event.key === "Enter" && currentView() !== "table") revealMatch({ pick: null });
    if (event.key !== "Escape") return;
    event.preventDefault();
    event.stopPropagation();
    if (setting("search")) go({ search: null });
    else byId(currentView() === "table" ? "show-table" : "graph").focus({ preventScroll: true });
}

function listenToControls() {
    for (const view of VIEWS) {
        byId(`show-${view}`).addEventListener("click", () =>
            go({ view: view === VIEWS[0] ? null : view }),
        );
    }
    for (const [key, [usually]] of Object.entries(SWITCHES)) {
        field(key).addEventListener("change", () => {
            const { checked } = field(key);
            const apply = key === "old-widths" || key === "no-idle" ? go : reshape;
            apply({ [key]: checked === usually ? null : `${Number(checked)}` });
        });
    }
    byId("by").addEventListener("change", () => reshape({ by: field("by").value || null }));
    byId("filter-key").addEventListener("change", drawLabelControls);
    byId("filter-value").addEventListener("change", () => {
        const { value } = field("filter-value");
        go({ [WHERE + field("filter-key").value]: value ? value.slice(1) : null });
    });
    byId("search").addEventListener("keydown", onSearchKey);
    byId("search").addEventListener("input", () =>
        go({ search: field("search").value || null, pick: null }, "typing"),
    );
}
