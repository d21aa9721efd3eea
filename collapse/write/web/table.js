// The table of functions, and above it those of labels such as services.

const FIRST_ROWS = 100;
const FIRST_LABEL_ROWS = 6;

/**
 * @typedef {object} Row
 * @property {Pick<Name, "text" | "short" | "colour">} name
 * @property {number[]} self the new weight, and the old one
 * @property {number[]} total
 * @property {number} [number] of a function's name
 * @property {() => void} open
 *
 * @typedef {object} Column
 * @property {string} heading "" if it goes with the one before
 * @property {(row: Row) => HTMLElement} cell
 * @property {(row: Row) => number} rank
 */

const functionRowsFor = remembered(
    /** @type {(scene: Scene) => (Row & {number: number})[]} */
    ({ measure: { names }, tree, now, old }) => {
        const [self, total] = [0, 0].map(() => [0, 0].map(() => new Float64Array(names.length)));
        (old ? [now, old] : [now]).forEach((sums, side) => {
            const { functions, counts, count } = tree;
            const [selfSums, totalSums] = [self[side], total[side]];
            for (let node = 1; node < count; node++) {
                if (!sums.total[node]) continue;
                selfSums[functions[node]] += sums.self[node];
                if (counts[node]) totalSums[functions[node]] += sums.total[node];
            }
        });
        return names.flatMap((name, number) => {
            const needed = name.flags & tree.passedOver || name.kind === KIND.root ? self : total;
            if (!needed[0][number] && !needed[1][number]) return [];
            const [own, whole] = [self, total].map((sides) => sides.map((sums) => sums[number]));
            return { name, number, self: own, total: whole, open: () => pickFunction(name, whole) };
        });
    },
);

/**
 * @param {Name} name
 * @param {number[]} total new and old
 */
function pickFunction(name, [now, old]) {
    const widths = !now ? "1" : old ? address.get("old-widths") : null;
    revealMatch({ view: null, zoom: null, pick: name.text, "old-widths": widths });
}

/**
 * As in services.c, time that was not sampled and has no such label is left to its own row.
 * @param {Scene} scene
 * @param {string} key
 * @returns {Row[]}
 */
function labelRows({ measure, now, old }, key) {
    const texts = measure.labelSets.map((labels) => labelFrame(labels, key));
    const sums = [now, old].map((part) => {
        const ofSets = new Float64Array(measure.labelSets.length);
        part?.weights.forEach((weight, stack) => {
            const set = measure.stacks.labelSets[stack];
            if (texts[set] || !measure.isUnsampled[stack]) ofSets[set] += weight;
        });
        return ofSets;
    });
    /** @type {Map<string, Row>} */
    const rows = new Map();
    measure.labelSets.forEach((labels, set) => {
        const text = texts[set] || `[no ${key}]`;
        if (!sums[0][set] && !sums[1][set]) return;
        const { key: wanted, value } = laneOf(labels, key);
        const row = rows.get(text) ?? {
            name: { text, short: text, colour: ROOT_COLOUR },
            self: [0, 0],
            total: [0, 0],
            open: () => go({ [WHERE + wanted]: value }),
        };
        sums.forEach((ofSets, side) => (row.total[side] += ofSets[set]));
        rows.set(text, row);
    });
    return [...rows.values()];
}

/**
 * @param {Scene} scene
 * @param {"self" | "total"} which
 * @returns {Column[]}
 */
function columnsFor(scene, which) {
    const {
        now: { side },
        old,
    } = scene;
    /** @type {(heading: string, index: number, format: (weight: number) => string) => Column} */
    const column = (heading, index, format) => ({
        heading,
        cell: (row) => make("td", format(row[which][index])),
        rank: (row) => row[which][index],
    });
    if (!old) {
        return [
            column(
                which === "self" ? "Self" : "Total",
                0,
                (w) => formatShare(w, side) + errorOf(w, side),
            ),
            column("", 0, (weight) => formatWeight(weight, side)),
        ];
    }
    const format = scene.measure.written.inBytes ? formatWeight : formatShare;
    const changeIn = (/** @type {Row} */ row) => changeOf(scene, row[which][1], row[which][0]);
    return [
        column(`Old ${which}`, 1, (weight) => format(weight, old.side)),
        column(`New ${which}`, 0, (weight) => format(weight, side)),
        {
            heading: `Change in ${which}`,
            cell(row) {
                const { text, isChance } = changeIn(row);
                return isChance ? make("td.faint", `~ ${text}`) : make("td", text);
            },
            rank(row) {
                const { points, isChance } = changeIn(row);
                return Math.abs(points) + (isChance ? 0 : 100);
            },
        },
    ];
}

/**
 * As in compiled.c: how much of each function's Lua code ran compiled, if a JIT was at work.
 * @param {Scene} scene
 * @returns {Column[]}
 */
function compiledColumns({ measure, tree, now, old }) {
    const activities = measure.labelSets.map((labels) => labels.get("activity"));
    const hasJit = activities.includes("compiled") || activities.includes("jit_compiler");
    if (!hasJit || old || now.side.unit === "bytes") return [];
    const scripts = new Int32Array(tree.count).fill(-1); // each node's innermost script function
    for (let node = 1; node < tree.count; node++) {
        const { kind, file } = measure.names[tree.names[node]];
        scripts[node] =
            kind === KIND.lua && file ? tree.functions[node] : scripts[tree.parents[node]];
    }
    const [compiled, all] = [0, 0].map(() => new Float64Array(measure.names.length));
    now.weights.forEach((weight, stack) => {
        const activity = activities[measure.stacks.labelSets[stack]];
        const number = scripts[tree.tips[stack]];
        if (number < 0 || (activity !== "compiled" && activity !== "interpreted")) return;
        all[number] += weight;
        if (activity === "compiled") compiled[number] += weight;
    });
    const rank = (/** @type {Row} */ { number = -1 }) =>
        all[number] ? (100 * compiled[number]) / all[number] : -1;
    const cell = (/** @type {Row} */ row) =>
        make("td", rank(row) < 0 ? "" : `${fixed(rank(row), 1)}%`);
    return [{ heading: "Compiled", cell, rank }];
}

/** @type {Column} */
const NAME_COLUMN = {
    heading: "Function",
    cell: ({ name, total: [now, old] }) =>
        titled(
            make(
                "td",
                button(`row ${name.text}`, () => {}, swatch(name.colour), name.short),
                old && !now ? make("em", " (gone)") : "",
            ),
            name.text,
        ),
    rank: () => 0,
};

/** @param {Column} column */
function sortKeyOf({ heading }) {
    return heading.toLowerCase().replaceAll(" ", "-");
}

/**
 * @param {Column[]} columns
 * @param {Row[]} rows
 * @param {Column} sorted
 * @param {number} direction -1 reverses the order
 * @param {number} most
 */
function rowElements(columns, rows, sorted, direction, most) {
    const tie =
        sorted === NAME_COLUMN
            ? () => 0
            : (/** @type {Row} */ a, /** @type {Row} */ b) =>
                  b.self[0] - a.self[0] || b.total[0] - a.total[0];
    const ranked = rows
        .map((row) => ({ row, rank: sorted.rank(row) }))
        .sort(
            (a, b) =>
                direction *
                (b.rank - a.rank ||
                    tie(a.row, b.row) ||
                    (a.row.name.text < b.row.name.text ? -1 : 1)),
        );
    const body = make("tbody");
    for (const { row } of ranked.slice(0, most)) {
        const line = make("tr", ...columns.map(({ cell }) => cell(row)));
        line.addEventListener("click", row.open);
        body.append(line);
    }
    return body;
}

/**
 * @param {Column} column
 * @param {number} direction 0 unless the table is sorted by it
 */
function headingElement(column, direction) {
    const key = sortKeyOf(column);
    const sort = () => go({ sort: direction > 0 ? `-${key}` : key });
    const cell = make("th", key && button(`sort ${key}`, sort, column.heading));
    const rises = (column === NAME_COLUMN) === direction > 0;
    if (direction) cell.setAttribute("aria-sort", rises ? "ascending" : "descending");
    return cell;
}

/**
 * @param {Scene} scene
 * @param {number} leftOut rows
 * @param {boolean} isEmpty
 */
function tableNotes({ measure: { written }, tree, now, old }, leftOut, isEmpty) {
    if (isEmpty) return [`Nothing matches “${setting("search")}”.`];
    return [
        leftOut ? moreButton("more", leftOut) : "",
        old && !written.inBytes ? " Changes are in percentage points." : "",
        old && written.hasVerdicts ? " ~ marks a change within sampling error." : "",
        !old && now.side.observations ? " ± is the sampling error (95% confidence)." : "",
        tree.passedOver & FLAG.unnamed
            ? " Native code without a symbol counts for its caller."
            : "",
    ];
}

/**
 * @param {string} key
 * @param {number} leftOut rows
 */
function moreButton(key, leftOut) {
    return button(
        key,
        () => go({ rows: `${rowLimit() * 10}` }),
        `Show more of the other ${leftOut}`,
    );
}

function rowLimit() {
    return Math.max(FIRST_ROWS, Number(setting("rows")) || 0);
}

function drawTable() {
    const [scene, pattern] = [currentScene(), setting("search")];
    const [selves, totals] = [columnsFor(scene, "self"), columnsFor(scene, "total")];
    const compiled = compiledColumns(scene);
    const columns = [...selves, ...totals, ...compiled, NAME_COLUMN];
    const main = scene.old ? 2 : 0;
    const sorted =
        columns.find((c) => c.heading && sortKeyOf(c) === setting("sort").replace(/^-/, "")) ??
        (recording.byTotal ? totals : selves)[main];
    const direction = setting("sort").startsWith("-") ? -1 : 1;

    const [matches, isFound] = [searchTest(pattern), searchedNames(scene.tree, pattern)];
    const labelLimit = (rowLimit() / FIRST_ROWS) * FIRST_LABEL_ROWS;
    const labels = [...new Set([setting("by"), ...recording.by, "service"])]
        .filter((key) => scene.measure.keys.includes(key))
        .map((key) => labelRows(scene, key).filter(({ name }) => !pattern || matches(name.text)));
    const blanks = selves.map((column) => ({ ...column, cell: () => make("td") }));
    const labelBodies = labels.map((rows) =>
        rowElements(
            [...blanks, ...totals, ...compiled, NAME_COLUMN],
            rows,
            selves.includes(sorted) ? totals[selves.indexOf(sorted)] : sorted,
            direction,
            labelLimit,
        ),
    );
    labelBodies.forEach((body, index) => {
        const more = labels[index].length - body.childElementCount;
        const last = make("td", moreButton(`more ${index}`, more));
        body.className = "labels";
        if (more) body.append(make("tr", ...columns.slice(1).map(() => make("td")), last));
    });

    const rows = functionRowsFor(scene).filter(({ number }) => !pattern || isFound[number]);
    const body = rowElements(columns, rows, sorted, direction, rowLimit());
    body.id = "functions";
    const isEmpty = !rows.length && !labels.flat().length;
    const headings = columns.map((c) => headingElement(c, c === sorted ? direction : 0));
    byId("table").replaceChildren(
        make("caption", ...tableNotes(scene, rows.length - body.childElementCount, isEmpty)),
        make("thead", make("tr", ...headings)),
        ...labelBodies,
        body,
    );
    showDetails("Click a function to find it in the graph, or a label to keep only its samples.");
}
