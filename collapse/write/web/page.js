// The HTML page's three views. Names reach the document only as text nodes.
/* global buildTree, byId, calleesOf, changeOf, data, errorOf, escapePattern, formatWeight,
   matchedWeight, percentOf, searchTest, source, sources */

const ROW_HEIGHT = 18;
const NARROWEST_BOX = 0.5;
const NARROWEST_LABEL = 24;
const MAX_TABLE_ROWS = 1000;
const VIEWS = ["flame", "inverted", "table"];

const searchField = /** @type {HTMLInputElement} */ (byId("search"));
const oldWidths = /** @type {HTMLInputElement} */ (byId("old-widths"));

/** @type {WeakMap<EventTarget, Box>} */
const boxOfElement = new WeakMap();
let view = "flame";
let zoomed = buildTree(false); // the box that fills the width
let levels = 0; // does not shrink on a zoom, so that the clicked box stays under the pointer
let sortColumn = data.old ? 2 : 0;

/**
 * @param {string} tag
 * @param {...(string | Node)} content
 */
function make(tag, ...content) {
    const element = document.createElement(tag);
    element.append(...content);
    return element;
}

/** @param {string} colour */
function swatch(colour) {
    const element = make("i");
    element.className = "swatch";
    element.style.background = colour;
    return element;
}

/** The profile that gives the boxes their widths. */
function shownSide() {
    return oldWidths.checked ? "old" : "now";
}

/** @param {Box} box */
function describe(box) {
    const share = `${percentOf(box.now, data.now).toFixed(2)}%`;
    const start = `${box.name[0]} — ${formatWeight(box.now, data.now)}, ${share}`;
    if (!data.old) return start + (box.caller ? errorOf(box.now, data.now) : "");
    const chance = changeOf(box.old, box.now).isChance ? ", within sampling error" : "";
    if (data.inBytes) return `${start}; was ${formatWeight(box.old, data.old)}${chance}`;
    return `${start}; was ${percentOf(box.old, data.old).toFixed(2)}%${chance}`;
}

/**
 * @param {Box} box
 * @param {number} largest the change that gets the deepest colour
 */
function colourOf(box, largest) {
    if (!data.old) return box.name[1];
    const [grew, shrank, same] = data.legend.map((key) => key[1]);
    const { points, isChance } = changeOf(box.old, box.now);
    if (isChance || !points) return same;
    const veil = `rgba(255, 255, 255, ${0.7 * (1 - Math.abs(points) / largest)})`;
    return `linear-gradient(${veil}, ${veil}) ${points > 0 ? grew : shrank}`;
}

/**
 * The boxes wide enough to see, with their places as fractions of the width.
 * @param {Box} top
 * @param {number} pixels
 */
function layOut(top, pixels) {
    const side = shownSide();
    const placed = [{ box: top, left: 0, width: 1 }];
    // The loop also visits what it appends.
    for (const { box, left } of placed) {
        let next = left;
        for (const callee of calleesOf(box)) {
            const width = callee[side] / top[side];
            if (width * pixels >= NARROWEST_BOX) placed.push({ box: callee, left: next, width });
            next += width;
        }
    }
    for (let box = top.caller; box; box = box.caller) placed.push({ box, left: 0, width: 1 });
    return placed;
}

/** @param {(text: string) => boolean} matches */
function drawGraph(matches) {
    const top = zoomed;
    const pixels = byId("view").clientWidth;
    const placed = layOut(top, pixels);
    levels = placed.reduce((most, { box }) => Math.max(most, box.level + 1), levels);
    const largest = placed.reduce(
        (most, { box }) => Math.max(most, Math.abs(changeOf(box.old, box.now).points)), 0);
    const elements = document.createDocumentFragment();
    for (const { box, left, width } of placed) {
        const element = make("div", width * pixels >= NARROWEST_LABEL ? box.name[0] : "");
        element.className = "box";
        element.classList.toggle("caller", box.level < top.level);
        element.classList.toggle("match", box.level > 0 && matches(box.name[0]));
        element.style.left = `${100 * left}%`;
        element.style.width = `${100 * width}%`;
        element.style[view === "flame" ? "bottom" : "top"] = `${box.level * ROW_HEIGHT}px`;
        element.style.background = colourOf(box, largest);
        boxOfElement.set(element, box);
        elements.append(element);
    }
    byId("graph").style.height = `${levels * ROW_HEIGHT}px`;
    byId("graph").replaceChildren(elements);
}

/** @typedef {{heading: string, cell: (row: Row) => Node, rank: (row: Row) => number}} Column */

/**
 * @param {string} heading
 * @param {(row: Row) => number} weight
 * @param {(weight: number) => string} format
 * @returns {Column}
 */
function weightColumn(heading, weight, format) {
    return { heading, cell: (row) => make("td", format(weight(row))), rank: weight };
}

/**
 * @param {string} name
 * @param {(row: Row) => number} now
 * @param {(row: Row) => number} old
 * @returns {Column[]}
 */
function columnsFor(name, now, old) {
    /** @type {(side: Side) => (weight: number) => string} */
    const share = (side) => (weight) =>
        (data.inBytes ? formatWeight(weight, side) : `${percentOf(weight, side).toFixed(1)}%`);
    if (!data.old) {
        return [
            weightColumn(name, now, (w) => share(data.now)(w) + errorOf(w, data.now)),
            weightColumn("", now, (w) => formatWeight(w, data.now)),
        ];
    }
    /** @type {Column} */
    const change = {
        heading: "Change",
        cell(row) {
            const { text, isChance } = changeOf(old(row), now(row));
            const cell = make("td", isChance ? `~ ${text}` : text);
            cell.classList.toggle("chance", isChance);
            return cell;
        },
        rank(row) {
            const { points, isChance } = changeOf(old(row), now(row));
            return Math.abs(points) + (isChance ? 0 : 100);
        },
    };
    return [
        weightColumn(`Old ${name.toLowerCase()}`, old, share(data.old)),
        weightColumn(`New ${name.toLowerCase()}`, now, share(data.now)),
        change,
    ];
}

/** @type {Column[]} */
const columns = [
    ...columnsFor("Self", (row) => row[2], (row) => row[4]),
    ...columnsFor("Total", (row) => row[3], (row) => row[5]),
    { heading: "Function", cell: (row) => make("td", swatch(row[1]), row[0]), rank: () => 0 },
];

/** @param {string} text a function as the table shows it */
function findInGraph(text) {
    const exact = `^${escapePattern(text)}$`;
    searchField.value = data.hasLines ? exact.replace(/:\d+\\\)\$$/, ":") : exact;
    show("flame");
}

/** @param {(text: string) => boolean} matches */
function drawTable(matches) {
    const { rank } = columns[sortColumn];
    const rows = data.functions
        .filter((row) => !searchField.value || matches(row[0]))
        .sort((a, b) => rank(b) - rank(a) || (a[0] < b[0] ? -1 : 1));
    const headings = columns.map(({ heading }, index) => {
        const cell = make("th", heading);
        const order = index === columns.length - 1 ? "ascending" : "descending";
        if (index === sortColumn) cell.setAttribute("aria-sort", order);
        cell.addEventListener("click", () => {
            sortColumn = index;
            draw();
        });
        return cell;
    });
    const lines = rows.slice(0, MAX_TABLE_ROWS).map((row) => {
        const line = make("tr", ...columns.map(({ cell }) => cell(row)));
        line.addEventListener("click", () => findInGraph(row[0]));
        return line;
    });
    const more = rows.length - lines.length;
    const caption = make("caption", more ? `Search to see the other ${more}. ` : "",
        data.old && !data.inBytes ? "Changes are in percentage points. " : "",
        data.hasVerdicts ? "~ marks a change within sampling error. " : "",
        "Native code without a symbol counts for its caller.");
    const head = make("thead", make("tr", ...headings));
    byId("table").replaceChildren(caption, head, make("tbody", ...lines));
}

function draw() {
    const matches = searchTest(searchField.value);
    const isTable = view === "table";
    for (const name of VIEWS) byId(`show-${name}`).setAttribute("aria-pressed", `${name === view}`);
    byId("graph").hidden = isTable;
    byId("table").hidden = !isTable;
    byId("reset").toggleAttribute("disabled", !zoomed.caller);
    const side = data[shownSide()] ?? data.now;
    const matched = searchField.value ? matchedWeight(matches, shownSide()) : 0;
    byId("matched").textContent = searchField.value
        ? `Matched ${percentOf(matched, side).toFixed(1)}% (${formatWeight(matched, side)})`
        : "";
    (isTable ? drawTable : drawGraph)(matches);
}

/** @param {string} name one of VIEWS, shown whole */
function show(name) {
    view = name;
    zoomed = buildTree(view === "inverted");
    levels = 0;
    draw();
    byId("view").scrollTop = view === "flame" ? byId("view").scrollHeight : 0;
    byId("details").textContent =
        view === "table" ? "Click a function to find it in the graph." : "Click a box to zoom in.";
}

byId("title").textContent = document.title;
byId("notes").textContent = data.notes.join("\n");
byId("legend").append(...data.legend.map(([text, colour]) => make("span", swatch(colour), text)));
byId("modes").hidden = sources.length < 2;
for (const other of sources.length < 2 ? [] : sources) {
    const button = make("button", other.dataset.title ?? "");
    button.setAttribute("aria-pressed", `${other === source}`);
    button.addEventListener("click", () => window.location.assign(`#${other.dataset.mode}`));
    byId("modes").append(button, " ");
}
window.addEventListener("hashchange", () => window.location.reload());
byId("widths").hidden = !data.old;
for (const name of VIEWS) byId(`show-${name}`).addEventListener("click", () => show(name));
byId("reset").addEventListener("click", () => show(view));
oldWidths.addEventListener("change", () => show(view));
searchField.addEventListener("input", draw);
window.addEventListener("resize", draw);
byId("graph").addEventListener("click", ({ target }) => {
    const box = target && boxOfElement.get(target);
    if (!box) return;
    const levelsBefore = levels;
    zoomed = box;
    draw();
    if (view === "flame") byId("view").scrollTop += (levels - levelsBefore) * ROW_HEIGHT;
});
byId("graph").addEventListener("mouseover", ({ target }) => {
    const box = target && boxOfElement.get(target);
    if (!box) return;
    /** @type {HTMLElement} */ (target).title = byId("details").textContent = describe(box);
});
window.addEventListener("keydown", (event) => {
    const isFind = event.key === "f" && (event.ctrlKey || event.metaKey);
    if (isFind || (event.key === "/" && event.target !== searchField)) {
        event.preventDefault();
        searchField.focus();
        searchField.select();
    } else if (event.key === "Escape") {
        searchField.value = "";
        show(view);
    }
});
show("flame");
