// Pointing, keys and zoom in the graphs.

const REVEALED_SHARE = 0.02; // of the width, for a match that the graph goes to

let cursorPath = ""; // of the box that the keys are on

function cursorBox() {
    const [top, box] = [zoomedBox(), boxAt(currentDrawing(), cursorPath)];
    const [lower, upper] = box.level < top.level ? [box, top] : [top, box];
    return !lower.caller || boxesUpTo(upper).includes(lower) ? box : top;
}

/** @param {boolean} scrolls to it */
function showCursor(scrolls) {
    const box = cursorBox();
    for (const [element, placed] of placedOfElement) {
        const isHere = placed.box === box || Boolean(placed.narrow?.includes(box));
        if (element.classList.toggle("cursor", isHere) && scrolls) {
            element.scrollIntoView({ block: "nearest" });
        }
    }
    if (box.caller || scrolls) describeBox({ box });
    else showDetails("Click a box to zoom in. Or use the arrow keys and Enter; Esc goes back out.");
}

/** @param {Box} box */
function zoomTo(box) {
    cursorPath = pathOf(currentDrawing(), box);
    go({ [zoomKey()]: cursorPath || null });
}

/**
 * Changes which frames there are, and keeps the zoom on the same function.
 * @param {Record<string, string | null>} changes
 */
function reshape(changes) {
    const { names } = currentScene().measure;
    const functions = boxesUpTo(zoomedBox()).map(({ name }) => names[name].owner);
    change(changes);
    cursorPath = pathOf(currentDrawing(), boxLike(currentDrawing(), functions));
    go({ [zoomKey()]: cursorPath || null });
}

/**
 * Goes to the heaviest match, with as much zoom as it takes to see it.
 * @param {Record<string, string | null>} changes what is to be sought, and where
 */
function revealMatch(changes) {
    change(changes);
    const [drawing, matches] = [currentDrawing(), currentMatches()];
    const side = shownSide();
    let top = zoomedBox();
    let box = top;
    while (matches) {
        const callees = calleesOf(drawing, box);
        const weights = callees.map((callee) => weightOfBox(drawing, callee, matches));
        const most = weights.reduce((a, b) => Math.max(a, b), 0);
        if (!most || showsMatch(box, matches.names)) break;
        box = callees[weights.indexOf(most)];
    }
    const isWideIn = (/** @type {Box} */ caller) => box[side] >= REVEALED_SHARE * caller[side];
    if (box[side] * byId("panes").clientWidth < NARROWEST_BOX * top[side]) {
        top = boxesUpTo(box).find(isWideIn) ?? box;
    }
    cursorPath = pathOf(drawing, box);
    go({ [zoomKey()]: pathOf(drawing, top) || null });
    byId("graph").focus({ preventScroll: true });
    showCursor(true);
}

/**
 * @param {Box} box
 * @param {string} key
 * @returns {Box | null | undefined} undefined for a key that means nothing here
 */
function neighbourOf(box, key) {
    const [drawing, top] = [currentDrawing(), zoomedBox()];
    const side = shownSide();
    /** @param {Box} caller */
    const shownOn = (caller) =>
        caller.level < top.level
            ? [boxesUpTo(top)[caller.level]]
            : calleesOf(drawing, caller).filter((callee) => callee[side]);
    const [outwards, inwards] = drawing.isInverted
        ? ["ArrowDown", "ArrowUp"]
        : ["ArrowUp", "ArrowDown"];
    if (key === inwards) return box.caller;
    if (key === outwards) return shownOn(box).sort((a, b) => b[side] - a[side])[0] ?? null;
    if (key !== "ArrowLeft" && key !== "ArrowRight") return undefined;
    const siblings = box.caller ? shownOn(box.caller) : [];
    return siblings[siblings.indexOf(box) + (key === "ArrowLeft" ? -1 : 1)] ?? null;
}

/** @param {KeyboardEvent} event */
function onGraphKey(event) {
    if (isBrowserKey(event)) return;
    const next = neighbourOf(cursorBox(), event.key);
    if (event.key === "Enter" || event.key === " ") zoomTo(cursorBox());
    else if (next) cursorPath = pathOf(currentDrawing(), next);
    else if (next === undefined) return;
    event.preventDefault();
    showCursor(true);
}

function listenToGraph() {
    const graph = byId("graph");
    graph.addEventListener("keydown", onGraphKey);
    graph.addEventListener("click", ({ target }) => {
        const placed = placedOfElement.get(/** @type {Element} */ (target));
        if (!placed) return;
        const { box, narrow } = placed;
        const heaviest = narrow?.reduce((a, b) => (b.now > a.now ? b : a));
        zoomTo(heaviest ? (box.caller !== zoomedBox() && box.caller) || heaviest : box);
    });
    graph.addEventListener("mouseover", ({ target }) => {
        const element = /** @type {HTMLElement} */ (target);
        const placed = placedOfElement.get(element);
        if (placed) element.title = describeBox(placed);
    });
}
