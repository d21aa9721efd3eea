// Drawing the flame graph and the inverted one.

const ROW_HEIGHT = 18;
const NARROWEST_BOX = 3;
const NARROWEST_LABEL = 24;

/**
 * @typedef {object} Placed
 * @property {Box} box
 * @property {number} left in pixels
 * @property {number} width
 * @property {Box[]} [narrow] the callees that it stands for, each too narrow to see
 */

/** @type {Map<Element, Placed>} */
const placedOfElement = new Map();
let graphLevels = 0; // does not shrink on a zoom, so that the clicked box stays under the pointer
/** @type {Drawing | undefined} */
let lastDrawing;

/**
 * Narrow callees share a box after the others, or they would pass for their caller's self weight.
 * @param {Drawing} drawing
 * @param {Box} top
 * @param {number} pixels
 */
function layOut(drawing, top, pixels) {
    const side = shownSide();
    const scale = pixels / top[side];
    /** @type {Placed[]} */
    const placed = [{ box: top, left: 0, width: pixels }];
    // The loop also visits what it appends.
    for (const { box, left, narrow: isShared } of placed) {
        if (isShared) continue;
        const [rest, narrow] = [newBox(box, -1, false), /** @type {Box[]} */ ([])];
        let next = left;
        for (const callee of calleesOf(drawing, box)) {
            const width = callee[side] * scale;
            if (width >= NARROWEST_BOX) {
                placed.push({ box: callee, left: next, width });
                next += width;
            } else if (width) {
                narrow.push(callee);
                rest.now += callee.now;
                rest.old += callee.old;
            }
        }
        const width = rest[side] * scale;
        if (width >= 1) placed.push({ box: rest, left: next, width, narrow });
    }
    for (let box = top.caller; box; box = box.caller) placed.push({ box, left: 0, width: pixels });
    return placed;
}

/**
 * @param {Drawing} drawing
 * @param {Pick<Placed, "box" | "narrow">} placed
 * @param {"text" | "short"} length
 */
function labelOf(drawing, { box, narrow }, length) {
    const { names } = drawing.scene.measure;
    if (narrow)
        return formatCount(narrow.length, drawing.isInverted ? "narrow ones" : "narrow callees");
    if (!box.caller) return "all";
    calleesOf(drawing, box);
    if (!box.folded) return names[box.name][length];
    if (length === "short") return `${names[box.name].short} ⋯ ${box.folded.size} folded`;
    return `Folded: ${[...box.folded].map((name) => names[name].short).join(", ")}`;
}

/**
 * @param {Scene} scene
 * @param {Box} box
 * @param {number} largest the change that gets the deepest colour
 */
function colourOf(scene, box, largest) {
    if (!scene.old) {
        return box.name < 0 || box.folded ? ROOT_COLOUR : scene.measure.names[box.name].colour;
    }
    const [grew, shrank, same, gone] = scene.measure.written.changeLegend.map((key) => key[1]);
    const { points, isChance, isGone } = changeOf(scene, box.old, box.now);
    if (isGone) return gone;
    if (isChance || !points) return same;
    const whiteness = 0.7 * (1 - Math.abs(points) / largest);
    const channels = (points > 0 ? grew : shrank).match(/\w\w/g)?.map((hex) => parseInt(hex, 16));
    return `rgb(${channels?.map((value) => Math.round(value + (255 - value) * whiteness))})`;
}

/**
 * @param {Box} box
 * @param {boolean[]} names those that match
 */
function showsMatch(box, names) {
    return box.folded ? [...box.folded].some((name) => names[name]) : Boolean(names[box.name]);
}

/**
 * A box of narrow callees is marked for a match that only it holds.
 * @param {Drawing} drawing
 * @param {Placed} placed
 * @param {ReturnType<typeof matchesFor>} matches
 */
function isMarked(drawing, { box, narrow }, matches) {
    if (!narrow) return showsMatch(box, matches.names);
    return (
        !boxesUpTo(box).some((caller) => showsMatch(caller, matches.names)) &&
        narrow.some((callee) => weightOfBox(drawing, callee, matches) > 0)
    );
}

/**
 * Keeps the root's end of the graph where it is, or shows it if the graph is a new one.
 * @param {Drawing} drawing
 * @param {Placed[]} placed
 */
function sizeGraph(drawing, placed) {
    const view = byId("view");
    const isSame = drawing === lastDrawing;
    const fromBottom = isSame ? view.scrollHeight - view.scrollTop : 0;
    const most = placed.reduce((levels, { box }) => Math.max(levels, box.level + 1), 0);
    graphLevels = Math.max(most, isSame && setting(zoomKey()) ? graphLevels : 0);
    lastDrawing = drawing;
    byId("graph").style.height = `${graphLevels * ROW_HEIGHT}px`;
    if (!drawing.isInverted) view.scrollTop = view.scrollHeight - fromBottom;
    else if (!isSame) view.scrollTop = 0;
    if (isSame) return;
    const top = placed[0].box.level * ROW_HEIGHT;
    if (top > view.clientHeight / 2) view.scrollTop += drawing.isInverted ? top : -top;
}

function drawGraph() {
    const [drawing, top, matches] = [currentDrawing(), zoomedBox(), currentMatches()];
    const { scene } = drawing;
    byId("graph").replaceChildren();
    const pixels = byId("graph").clientWidth;
    const placed = layOut(drawing, top, pixels);
    const largest = scene.old
        ? placed.reduce(
              (most, { box }) => Math.max(most, Math.abs(changeOf(scene, box.old, box.now).points)),
              0,
          )
        : 0;
    const elements = document.createDocumentFragment();
    const edge = drawing.isInverted ? "top" : "bottom";
    placedOfElement.clear();
    for (const item of placed) {
        const { box, left, width, narrow } = item;
        const element = document.createElement("div");
        if (width >= NARROWEST_LABEL) element.textContent = labelOf(drawing, item, "short");
        element.className =
            `box${narrow ? " narrow" : ""}${box.folded ? " fold" : ""}` +
            `${box.level < top.level ? " caller" : ""}` +
            `${matches && isMarked(drawing, item, matches) ? " match" : ""}`;
        element.style.cssText =
            `left:${(100 * left) / pixels}%;width:${(100 * width) / pixels}%;` +
            `${edge}:${box.level * ROW_HEIGHT}px;background-color:${colourOf(scene, box, largest)}`;
        placedOfElement.set(element, item);
        elements.append(element);
    }
    sizeGraph(drawing, placed);
    byId("graph").append(elements);
    showCursor(false);
}

/**
 * @param {Drawing} drawing
 * @param {Box} box
 */
function figuresOf(drawing, box) {
    const {
        scene,
        scene: { now, old },
    } = drawing;
    const top = zoomedBox();
    const side = shownSide();
    const error = box.caller && !old ? errorOf(box.now, now.side) : "";
    let text = `${formatWeight(box.now, now.side)}, ${formatShare(box.now, now.side, 2)}${error}`;
    if (box.caller) text += " of all";
    if (old) {
        const { isChance, isGone } = changeOf(scene, box.old, box.now);
        const was = scene.measure.written.inBytes
            ? formatWeight(box.old, old.side)
            : formatShare(box.old, old.side, 2);
        text = `${isGone ? "gone" : text}; was ${was}${isChance ? ", within sampling error" : ""}`;
    }
    if (top.caller && box.level >= top.level) {
        text += `; ${fixed((100 * box[side]) / top[side], 2)}% of the zoom`;
    }
    if (old || drawing.isInverted || box.name < 0) return text;
    const self = nodesWithin(drawing, box).reduce((sum, node) => sum + now.self[node], 0);
    return `${text}; self ${formatWeight(self, now.side)}`;
}

/**
 * The figures have a line of their own, which no name can crowd.
 * @param {string} name
 * @param {string} figures
 */
function showDetails(name, figures = "") {
    byId("details-name").textContent = name;
    byId("details-figures").textContent = figures;
}

/** @param {Pick<Placed, "box" | "narrow">} placed */
function describeBox(placed) {
    const drawing = currentDrawing();
    const [name, figures] = [labelOf(drawing, placed, "text"), figuresOf(drawing, placed.box)];
    showDetails(name, figures);
    return `${name}\n${figures}`;
}
