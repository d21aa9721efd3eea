// The boxes of the flame graph and of the inverted one. They are worked out when first shown.

const SHORTEST_FOLD = 3;
const MOST_BOXES_SEARCHED = 20_000;

/**
 * @typedef {object} Box
 * @property {number} name -1 for the box of everything. Of a fold, that of its first frame
 * @property {Box | null} caller
 * @property {number} level
 * @property {number} now
 * @property {number} old
 * @property {number[]} nodes of the tree, which it stands for
 * @property {number[]} leaves in the inverted graph, where the stack of each of those ends
 * @property {Set<number> | null} folded the names in a fold, once its callees are known
 * @property {Box[] | null} callees
 *
 * @typedef {object} Drawing
 * @property {Scene} scene
 * @property {boolean} isInverted
 * @property {boolean} folds
 * @property {Int32Array} names of the nodes: their frames', or their functions'
 * @property {Box} root
 */

/**
 * @param {Box | null} caller
 * @param {number} name
 * @param {boolean} isFold
 * @returns {Box}
 */
function newBox(caller, name, isFold) {
    const [level, folded] = [caller ? caller.level + 1 : 0, isFold ? new Set() : null];
    return { name, caller, level, now: 0, old: 0, nodes: [], leaves: [], folded, callees: null };
}

/**
 * @param {Scene} scene
 * @param {boolean} isInverted
 * @param {boolean} folds
 * @param {boolean} showsLines
 * @returns {Drawing}
 */
function drawingOf(scene, isInverted, folds, showsLines) {
    const { tree, now, old } = scene;
    const root = newBox(null, -1, false);
    [root.now, root.old] = [now.side.total, old?.side.total ?? 0];
    for (let node = 1; isInverted && node < tree.count; node++) {
        if (now.self[node] || old?.self[node]) root.leaves.push(node);
    }
    root.nodes = isInverted ? root.leaves : [0];
    return { scene, isInverted, folds, names: showsLines ? tree.names : tree.functions, root };
}

/**
 * The nodes of a box of the flame graph, with all that a fold hides.
 * @param {Drawing} drawing
 * @param {Box} box
 */
function nodesWithin({ scene: { tree, now, old } }, box) {
    if (!box.folded) return box.nodes;
    const nodes = [...box.nodes];
    // The loop also visits what it appends.
    for (const node of nodes) {
        for (let child = tree.firstChild[node]; child; child = tree.nextSibling[child]) {
            if (tree.runs[child] && (now.total[child] || old?.total[child])) nodes.push(child);
        }
    }
    return nodes;
}

/**
 * @param {Drawing} drawing
 * @param {Box} box
 * @param {(name: number, isFold: boolean) => Box} calleeFor
 */
function dealCallees(drawing, box, calleeFor) {
    const {
        scene: { tree, now, old },
        names,
        folds,
    } = drawing;
    for (const node of nodesWithin(drawing, box)) {
        box.folded?.add(names[node]);
        for (let child = tree.firstChild[node]; child; child = tree.nextSibling[child]) {
            if (!(now.total[child] || old?.total[child]) || (box.folded && tree.runs[child]))
                continue;
            const callee = calleeFor(names[child], folds && tree.runs[child] >= SHORTEST_FOLD);
            callee.now += now.total[child];
            callee.old += old?.total[child] ?? 0;
            callee.nodes.push(child);
        }
    }
}

/**
 * The first level is never folded: it has the table's self weights.
 * @param {Drawing} drawing
 * @param {Box} box
 * @param {(name: number, isFold: boolean) => Box} calleeFor
 */
function dealCallers(
    {
        scene: {
            tree: { parents, runs },
            now,
            old,
        },
        names,
        folds,
    },
    box,
    calleeFor,
) {
    const { nodes, leaves, folded, level } = box;
    for (let index = 0; index < nodes.length; index++) {
        let node = level && !folded ? parents[nodes[index]] : nodes[index];
        for (; folded && runs[node]; node = parents[node]) folded.add(names[node]);
        if (!node) continue;
        const isFold =
            folds &&
            level > 0 &&
            runs[node] > 0 &&
            runs[parents[node]] > 0 &&
            runs[parents[parents[node]]] > 0;
        const callee = calleeFor(names[node], isFold);
        callee.now += now.self[leaves[index]];
        callee.old += old?.self[leaves[index]] ?? 0;
        callee.nodes.push(node);
        callee.leaves.push(leaves[index]);
    }
}

/**
 * In alphabetical order; in the inverted graph, the heaviest first.
 * @param {Drawing} drawing
 * @param {Box} box
 */
function calleesOf(drawing, box) {
    if (box.callees) return box.callees;
    /** @type {Map<number, Box>} */
    const found = new Map();
    (drawing.isInverted ? dealCallers : dealCallees)(drawing, box, (name, isFold) => {
        const key = 2 * name + Number(isFold);
        let callee = found.get(key);
        if (!callee) found.set(key, (callee = newBox(box, name, isFold)));
        return callee;
    });
    const { names } = drawing.scene.measure;
    box.callees = [...found.values()].sort(
        (a, b) =>
            (drawing.isInverted && b.now - a.now) ||
            (names[a.name].text < names[b.name].text ? -1 : 1),
    );
    return box.callees;
}

/**
 * A box's part of other sums than those that it is drawn by.
 * @param {Drawing} drawing
 * @param {Box} box
 * @param {ReturnType<Tree["sum"]>} sums
 */
function weightOfBox({ isInverted }, box, sums) {
    const [nodes, weights] = isInverted ? [box.leaves, sums.self] : [box.nodes, sums.total];
    return nodes.reduce((sum, node) => sum + weights[node], 0);
}

/**
 * The boxes from the root, which is left out, to this one.
 * @param {Box} box
 */
function boxesUpTo(box) {
    const boxes = [];
    for (let at = box; at.caller; at = at.caller) boxes.push(at);
    return boxes.reverse();
}

/**
 * A hash of the box's name, so that a link still works when the file has been written again.
 * @param {Drawing} drawing
 * @param {Box} box
 */
function stepOf({ scene }, box) {
    let hash = box.folded ? 1 : 0;
    const { text } = scene.measure.names[box.name];
    for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 16777619);
    return (hash >>> 0).toString(36);
}

/**
 * @param {Drawing} drawing
 * @param {Box} box
 */
function pathOf(drawing, box) {
    return boxesUpTo(box)
        .map((step) => stepOf(drawing, step))
        .join(".");
}

/**
 * The box at the end of the path, or the last one on its way that has any weight.
 * @param {Drawing} drawing
 * @param {string} path
 */
function boxAt(drawing, path) {
    let box = drawing.root;
    for (const step of path ? path.split(".") : []) {
        const next = calleesOf(drawing, box).find((callee) => stepOf(drawing, callee) === step);
        if (!next) break;
        box = next;
    }
    return box;
}

/**
 * The box that is most like one of another drawing, in which frames may have come or gone.
 * @param {Drawing} drawing
 * @param {number[]} functions those on the way to that box
 */
function boxLike(drawing, functions) {
    const { names } = drawing.scene.measure;
    let box = drawing.root;
    for (const owner of functions) {
        const pending = [box];
        for (const caller of pending) {
            const callees = calleesOf(drawing, caller);
            const like = callees.filter(({ name }) => names[name].owner === owner);
            if (like.length) box = like.reduce((a, b) => (b.now > a.now ? b : a));
            if (like.length || pending.length > MOST_BOXES_SEARCHED) break;
            for (const callee of callees) pending.push(callee);
        }
    }
    return box;
}
