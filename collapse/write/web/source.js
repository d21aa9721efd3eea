// The source of the function that is picked or zoomed, with the shares of `report --source`.

const SOURCE_BEFORE = 2;
const SOURCE_AFTER = 20;

/**
 * Each line's self and total weight. Self includes calls to code that has no source.
 * @param {Scene} scene
 * @param {string} file
 */
function lineWeights({ measure: { names }, tree, now }, file) {
    const lines = [...new Set(names.filter((name) => name.file === file).map(({ line }) => line))];
    const places = new Map(lines.map((line, index) => [line, index]));
    const elsewhere = lines.length;
    const ofNames = names.map((name) =>
        name.file === file ? (places.get(name.line) ?? elsewhere) : elsewhere,
    );
    const keys = tree.names.map((name) => ofNames[name]);
    const counts = tree.outermost(keys, elsewhere + 1);
    const charged = new Int32Array(tree.count).fill(elsewhere);
    const [self, total] = [0, 0].map(() => new Float64Array(elsewhere + 1));
    for (let node = 1; node < tree.count; node++) {
        charged[node] = names[tree.names[node]].file ? keys[node] : charged[tree.parents[node]];
        self[charged[node]] += now.self[node];
        if (counts[node]) total[keys[node]] += now.total[node];
    }
    return new Map(lines.map((line, index) => [line, { self: self[index], total: total[index] }]));
}

/**
 * @param {Scene} scene
 * @param {Name} name a function
 * @param {Source} source
 */
function sourceRows(scene, name, source) {
    const own = new Set(
        scene.measure.names.filter(({ owner }) => owner === name.owner).map(({ line }) => line),
    );
    const last = [...own].reduce((a, b) => Math.max(a, b));
    const weights = lineWeights(scene, name.file);
    const texts = new Map(source.lines);
    const numbers = [...new Set([...texts.keys(), ...own])]
        .sort((a, b) => a - b)
        .filter((line) => line >= name.line - SOURCE_BEFORE && line <= last + SOURCE_AFTER && line);
    const hottest = [...own].reduce(
        (most, line) => Math.max(most, weights.get(line)?.total ?? 0),
        0,
    );
    return numbers.map((line, index) => {
        const { self = 0, total = 0 } = weights.get(line) ?? {};
        const shares = [self, total].map((weight) =>
            total ? formatShare(weight, scene.now.side) : "",
        );
        const row = make(
            "tr",
            ...shares.map((share) => make("td", share)),
            make("td.faint", `${line}`),
            make("td", texts.get(line) ?? ""),
        );
        row.classList.toggle("after-gap", index > 0 && numbers[index - 1] < line - 1);
        if (row.classList.toggle("hot", total > 0 && own.has(line))) {
            row.style.setProperty("--heat", `${0.1 + (0.3 * total) / hottest}`);
        }
        return row;
    });
}

/** @returns {Name | undefined} */
function openFunction() {
    const { names, functions } = currentScene().measure;
    const box = zoomedBox();
    const zoomed = box.folded ? undefined : names[box.name]?.owner;
    return names[(setting("pick") ? functions.get(setting("pick")) : zoomed) ?? -1];
}

function drawSource() {
    const name = recording.sources && currentView() !== "table" ? openFunction() : undefined;
    const source = recording.sources?.find(({ file }) => file === name?.file);
    byId("source").hidden = !source;
    if (!name || !source) return;
    const scene = currentScene();
    const hint = scene.measure.written.hasLines
        ? ""
        : "Unless it was recorded with --lines, a profile has only lines of definition.";
    const notes = [source.problem && `${source.file}: ${source.problem}.`, hint].filter(Boolean);
    const body = make("tbody");
    for (const row of sourceRows(scene, name, source)) body.append(row);
    const headings = ["Self", "Total", "Line", ""].map((heading) => make("th", heading));
    byId("source").replaceChildren(
        titled(make("h2", name.short), name.text),
        ...notes.map((note) => make("p.faint", note)),
        make("table", make("thead", make("tr", ...headings)), body),
    );
}
