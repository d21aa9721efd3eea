// Zoom and search in the SVG flame graph. Each box comes before those on top of it.

const PADDING = 3;
const { margin, span, column } = byId("boxes").dataset;

const boxes = Array.from(byId("boxes").querySelectorAll("g"), (group) => {
    const [title, rect, label] = group.children;
    const details = title.textContent ?? "";
    const start = Number(group.dataset.start);
    const end = start + Number(group.dataset.weight);
    const name = details.slice(0, details.lastIndexOf(" ("));
    const [y, leftOut] = [Number(rect.getAttribute("y")), Number(group.dataset.leftOut ?? 0)];
    return { group, rect, label, details, name, start, end, y, leftOut };
});
let zoomed = boxes[0];
let pattern = "";

/**
 * @param {string} text
 * @param {number} width
 */
function fitted(text, width) {
    const room = (width - PADDING) / Number(column);
    let columns = 0;
    let shortened = "";
    for (const character of text) {
        columns += character < "\u0800" ? 1 : 2;
        if (columns + 1 <= room) shortened += character;
    }
    if (columns <= room) return text;
    return room >= 3 ? `${shortened}…` : "";
}

/** @param {typeof boxes[0]} target */
function zoom(target) {
    zoomed = target;
    const scale = Number(span) / (target.end - target.start);
    for (const box of boxes) {
        const start = Math.max(box.start, target.start);
        const width = (Math.min(box.end, target.end) - start) * scale;
        box.group.classList.toggle("hidden", !(width > 0));
        box.group.classList.toggle("caller", box.y > target.y);
        if (!(width > 0)) continue;
        const x = Number(margin) + (start - target.start) * scale;
        box.rect.setAttribute("x", String(x));
        box.rect.setAttribute("width", String(width));
        box.label.setAttribute("x", String(x + PADDING));
        box.label.textContent = fitted(box.name, width);
    }
    search();
}

/** @param {typeof boxes[0]} box */
function weightInZoom(box) {
    return Math.max(0, Math.min(box.end, zoomed.end) - Math.max(box.start, zoomed.start));
}

/** @param {number} weight */
function percentOfZoom(weight) {
    return (100 * weight) / (zoomed.end - zoomed.start || 1);
}

/** What was too narrow to be drawn is not in the file, so a match there cannot be ruled out. */
function search() {
    const matches = searchTest(pattern);
    let [matched, unsearched, countedUpTo] = [0, 0, 0];
    for (const box of boxes) {
        const isFrame = box !== boxes[0] && !box.group.classList.contains("narrow");
        const isMatch = box.group.classList.toggle("match", isFrame && matches(box.name));
        if (box.start < countedUpTo || !weightInZoom(box)) continue;
        if (isMatch) [matched, countedUpTo] = [matched + weightInZoom(box), box.end];
        else if (box.y <= zoomed.y) unsearched += box.leftOut;
    }
    const [share, doubt] = [matched, unsearched].map((weight) => fixed(percentOfZoom(weight), 1));
    const whole = zoomed === boxes[0] ? "" : " of the zoom";
    const caveat = doubt === "0.0" ? "" : `; ${doubt}% is too narrow to search`;
    byId("search").textContent = pattern
        ? `Matched ${share}%${whole}${caveat} (Esc clears)`
        : "Search (/)";
}

/**
 * The figures come first, since a long name runs off the edge.
 * @param {typeof boxes[0]} box
 */
function describe(box) {
    let figures = box.details.slice(box.name.length + 2, -1);
    if (zoomed !== boxes[0]) {
        const share = fixed(percentOfZoom(weightInZoom(box)), 2);
        figures = figures.replace("%", `% of all, ${share}% of the zoom`);
    }
    byId("details").textContent = `${figures}: ${box.name}`;
}

function ask() {
    pattern = prompt("Search for text or a regular expression:") ?? "";
    search();
}

for (const box of boxes) {
    box.group.addEventListener("click", () => {
        zoom(box);
        describe(box);
    });
    box.group.addEventListener("mouseenter", () => describe(box));
}
byId("search").addEventListener("click", ask);
window.addEventListener("keydown", (event) => {
    if (event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey))) {
        event.preventDefault();
        ask();
    } else if (event.key === "Escape") {
        pattern = "";
        zoom(boxes[0]);
    }
});
search();
