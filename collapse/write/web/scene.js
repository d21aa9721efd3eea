// From the address to the numbers: which measure, tree and weights are shown, and what matches.

/**
 * @typedef {Part & ReturnType<Tree["sum"]>} Sums
 * @typedef {{measure: Measure, tree: Tree, now: Sums, old: Sums | null}} Scene
 */

const VIEWS = ["flame", "inverted", "table"];
const measureElements = /** @type {HTMLElement[]} */ ([
    ...document.querySelectorAll("script.measure"),
]);

function currentView() {
    return VIEWS.includes(setting("view")) ? setting("view") : VIEWS[0];
}

function measureElement() {
    return (
        measureElements.find(({ dataset }) => dataset.mode === setting("mode")) ??
        measureElements[0]
    );
}

/** The measure that the timeline shows. */
function recordedMeasure() {
    return measureIn(measureElement());
}

/** @returns {Stall | undefined} */
function chosenStall() {
    return recording.stalls?.[Number(setting("stall")) - 1];
}

function showsStalls() {
    return Boolean(chosenStall() ?? (setting("stall") === "all" && recording.stalls?.length));
}

/** A heap snapshot's tables name each step by its path, and so does a graph that one leads to. */
function shownMeasure() {
    const byPath = currentView() !== "flame" || setting("pick");
    const other = showsStalls() ? "script.stalls" : byPath && "script.paths";
    return measureIn((other && document.querySelector(other)) || measureElement());
}

/** @param {"" | "old-"} prefix */
function chosenPeriod(prefix) {
    const measure = recordedMeasure();
    return measure.events.count ? periodIn(prefix, measure.step) : null;
}

/** The labels to keep, as text, which can be compared. A stall that is chosen is shown whole. */
function filterText() {
    const number = `${Number(setting("stall"))}`;
    return JSON.stringify(chosenStall() ? [[recording.stallLabel, number]] : conditions());
}

const treeFor = remembered(
    /** @param {ConstructorParameters<typeof Tree>} shape */
    (...shape) => new Tree(...shape),
);

const passingFor = remembered(
    /** @type {(measure: Measure, filters: string) => Uint8Array} */
    (measure, filters) => passingStacks(measure, JSON.parse(filters), false),
);

const sceneFor = remembered(
    /** @type {(tree: Tree, passing: Uint8Array, periods: string, hidesIdle: boolean) => Scene} */
    (tree, passing, periods, hidesIdle) => {
        const { measure } = tree;
        const [period, oldPeriod] = JSON.parse(periods);
        /** @type {(which: "now" | "old", when: Period | null) => Sums} */
        const sumsOf = (which, when) => {
            const part = partOf(measure, which, when, passing, hidesIdle);
            return { ...part, ...tree.sum(part.weights, which) };
        };
        const old = measure.written.old || oldPeriod ? sumsOf("old", oldPeriod) : null;
        return { measure, tree, now: sumsOf("now", period), old };
    },
);

function currentScene() {
    const measure = shownMeasure();
    const tree = treeFor(
        measure,
        setting("by"),
        isOn("script"),
        isOn("unnamed", recording.listsUnnamed),
    );
    const periods = showsStalls() ? [null, null] : [chosenPeriod(""), chosenPeriod("old-")];
    return sceneFor(
        tree,
        passingFor(measure, filterText()),
        JSON.stringify(periods),
        isOn("no-idle") && !showsStalls(),
    );
}

const drawingFor = remembered(drawingOf);

/** As in `diff`, a comparison is of functions, and not of lines. */
function currentDrawing() {
    const [scene, isInverted] = [currentScene(), currentView() === "inverted"];
    const showsLines = isOn("lines", true) && !isInverted && !scene.old;
    return drawingFor(scene, isInverted, isOn("fold", true), showsLines);
}

/** Each graph has a zoom of its own. */
function zoomKey() {
    return currentView() === "inverted" ? "inverted-zoom" : "zoom";
}

function zoomedBox() {
    return boxAt(currentDrawing(), setting(zoomKey()));
}

/**
 * The profile that gives the boxes their widths. What only one of them has is shown by that.
 * @returns {"now" | "old"}
 */
function shownSide() {
    const { now, old } = zoomedBox();
    return old && (!now || isOn("old-widths")) ? "old" : "now";
}

const searchedNames = remembered(
    /** @type {(tree: Tree, pattern: string) => boolean[]} */
    ({ measure: { names } }, pattern) => {
        const matches = searchTest(pattern);
        const own = names.map(
            ({ text, short }) => matches(text) || (short !== text && matches(short)),
        );
        return names.map(({ owner }, name) => own[name] || own[owner]);
    },
);

const matchesFor = remembered(
    /**
     * @param {Tree} tree
     * @param {Sums} sums
     * @param {string} pick a function, which goes before the search
     * @param {string} pattern
     */
    (tree, sums, pick, pattern) => {
        const picked = tree.measure.functions.get(pick);
        const names = pick
            ? tree.measure.names.map(({ owner }) => owner === picked)
            : searchedNames(tree, pattern);
        const isUnder = new Uint8Array(tree.count); // a match, or called by one
        for (let node = 1; node < tree.count; node++) {
            if (isUnder[tree.parents[node]] || names[tree.names[node]]) isUnder[node] = 1;
        }
        const weights = sums.weights.map((weight, stack) => weight * isUnder[tree.tips[stack]]);
        return { names, side: sums.side, ...tree.sum(weights, "matches") };
    },
);

/** The names that match, and the sums of the stacks that have one; null if nothing is sought. */
function currentMatches() {
    if (!setting("pick") && !setting("search")) return null;
    const scene = currentScene();
    return matchesFor(
        scene.tree,
        scene[shownSide()] ?? scene.now,
        setting("pick"),
        setting("search"),
    );
}
