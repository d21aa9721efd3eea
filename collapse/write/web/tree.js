// The one call tree that every view takes its numbers from. Its shape depends on the switches but
// not on the range, so a new range only adds up weights again. It follows tally.c.

/** Nodes are numbers. 0 is the root, and a node is greater than its parent. */
class Nodes {
    /** @param {number} expected about how many there will be */
    constructor(expected) {
        this.parents = [0];
        this.names = [0];
        this.slots = new Int32Array(2 ** Math.ceil(Math.log2(2 * expected + 64)));
    }

    /**
     * @param {number} parent
     * @param {number} name
     */
    slotOf(parent, name) {
        const { slots, parents, names } = this;
        for (let at = Math.imul(name, 0x9e3779b1) + parent; ; at += 7) {
            const node = slots[(at &= slots.length - 1)];
            if (!node || (parents[node] === parent && names[node] === name)) return at;
        }
    }

    /**
     * Adds it if it is new.
     * @param {number} parent
     * @param {number} name
     */
    child(parent, name) {
        if (2 * this.names.length > this.slots.length) {
            this.slots = new Int32Array(4 * this.slots.length);
            for (let node = 1; node < this.names.length; node++) {
                this.slots[this.slotOf(this.parents[node], this.names[node])] = node;
            }
        }
        const slot = this.slotOf(parent, name);
        if (!this.slots[slot]) {
            this.parents.push(parent);
            this.slots[slot] = this.names.push(name) - 1;
        }
        return this.slots[slot];
    }
}

/**
 * The text of the root frame that --by gives a stack, or "".
 * @param {Labels} labels
 * @param {string} key
 */
function labelFrame(labels, key) {
    const words = [key === "thread" && labels.get("tid"), labels.get(key)].filter(Boolean);
    return words.length ? `[${key} ${words.join(" ")}]` : "";
}

/**
 * The stacks under each root frame that is to be added; under -1 those that get none.
 * @param {Measure} measure
 * @param {string} key
 */
function groupStacks(measure, key) {
    const frames = measure.labelSets
        .map((labels) => key && labelFrame(labels, key))
        .map((text) => (text ? measure.intern(text, KIND.root) : -1));
    const groups = new Map(frames.map((frame) => [frame, /** @type {number[]} */ ([])]));
    const lists = frames.map((frame) => groups.get(frame) ?? []);
    measure.stacks.labelSets.forEach((set, stack) => lists[set].push(stack));
    return groups;
}

/**
 * Adds each stack, with the group's frame after the process's name. Returns where they end.
 * @param {Nodes} nodes
 * @param {Measure} measure
 * @param {string} by
 * @param {boolean} scriptOnly
 */
function addStacks(nodes, measure, by, scriptOnly) {
    const { parents, names, ends } = measure.stacks;
    const [copies, copiedFor] = [0, 0].map(() => new Int32Array(parents.length).fill(-2));
    const newEnds = new Int32Array(ends.length);
    /** @type {number[]} */
    const path = [];
    for (const [group, stacks] of groupStacks(measure, by)) {
        for (const stack of stacks) {
            let at = ends[stack];
            for (; at && copiedFor[at] !== group; at = parents[at]) path.push(at);
            let node = at && copies[at];
            while ((at = path.pop() ?? 0)) {
                const { kind, flags, text } = measure.names[names[at]];
                const addsGroup = group >= 0 && !parents[at];
                const isProcess = addsGroup && kind === KIND.root && text[0] !== "[";
                if (addsGroup && !isProcess) node = nodes.child(node, group);
                if (names[at] !== group && (!scriptOnly || flags & FLAG.script)) {
                    node = nodes.child(node, names[at]);
                }
                copies[at] = node = isProcess ? nodes.child(node, group) : node;
                copiedFor[at] = group;
            }
            newEnds[stack] = node || nodes.child(0, measure.intern("[unknown]", KIND.marker));
        }
    }
    return newEnds;
}

class Tree {
    /**
     * @param {Measure} measure
     * @param {string} by the key of a label to group by, or ""
     * @param {boolean} scriptOnly
     * @param {boolean} listsUnnamed
     */
    constructor(measure, by, scriptOnly, listsUnnamed) {
        const nodes = new Nodes(measure.stacks.parents.length);
        this.measure = measure;
        /** The flags of frames whose weight goes to a caller. */
        this.passedOver = FLAG.kindOfObject | (listsUnnamed ? 0 : FLAG.unnamed);
        /** For each stack, its last node, and the one that has it as self weight. */
        this.tips = addStacks(nodes, measure, by, scriptOnly);
        this.charged = this.tips.map((_, stack) => this.charge(nodes, stack));

        this.count = nodes.names.length;
        this.parents = new Int32Array(nodes.parents);
        this.names = new Int32Array(nodes.names);
        const owners = measure.names.map(({ owner }) => owner);
        this.functions = this.names.map((name) => owners[name]);
        this.firstChild = new Int32Array(this.count);
        this.nextSibling = new Int32Array(this.count);
        for (let node = this.count - 1; node > 0; node--) {
            this.nextSibling[node] = this.firstChild[this.parents[node]];
            this.firstChild[this.parents[node]] = node;
        }
        this.runs = this.frameworkRuns();
        this.hasFolds = this.runs.some((run) => run >= SHORTEST_FOLD);
        /** 1 for the nodes that make up their function's total. */
        this.counts = this.outermost(this.functions, owners.length);
        this.tips.forEach((tip, stack) => {
            if (tip !== this.charged[stack] && !this.firstChild[tip]) this.counts[tip] = 0;
        });
    }

    /**
     * Cuts unnamed code off the stack's top, so that the graph shows it as the table counts it.
     * @param {Nodes} nodes
     * @param {number} stack
     */
    charge(nodes, stack) {
        const { names } = this.measure;
        const tip = this.tips[stack];
        let node = tip;
        while (node && names[nodes.names[node]].flags & this.passedOver) node = nodes.parents[node];
        if (node === tip || !node || names[nodes.names[node]].kind === KIND.root) return tip;
        const isObject = names[nodes.names[tip]].flags & FLAG.kindOfObject;
        this.tips[stack] = isObject ? nodes.child(node, nodes.names[tip]) : node;
        return node;
    }

    /** For each node, how many framework frames in a row lead from it to the application's code. */
    frameworkRuns() {
        const [ofApplication, ofFramework] = [isApplication, isFramework].map((test) =>
            this.measure.names.map(test),
        );
        const leadsOn = new Uint8Array(this.count);
        const runs = new Int32Array(this.count);
        for (let node = this.count - 1; node > 0; node--) {
            const name = this.names[node];
            const parent = this.parents[node];
            runs[node] = leadsOn[node] && ofFramework[name] ? runs[node] + 1 : 0;
            runs[parent] = Math.max(runs[parent], runs[node]);
            if (leadsOn[node] || ofApplication[name]) leadsOn[parent] = 1;
        }
        runs[0] = 0;
        return runs;
    }

    /**
     * 1 for each node that no caller shares its key with, so that recursion counts once.
     * @param {Int32Array} keys of the nodes
     * @param {number} keyCount
     */
    outermost(keys, keyCount) {
        const { parents, firstChild, nextSibling } = this;
        const open = new Int32Array(keyCount);
        const isOutermost = new Uint8Array(this.count);
        for (let node = firstChild[0]; node;) {
            if (!open[keys[node]]++) isOutermost[node] = 1;
            let next = firstChild[node];
            for (; node && !next; node = parents[node]) {
                open[keys[node]]--;
                next = nextSibling[node];
            }
            node = next;
        }
        return isOutermost;
    }

    /**
     * Each node's self and total weight.
     * @param {Float64Array} weights of the stacks
     * @param {string} use the sums hold until it is asked for again
     */
    sum(weights, use) {
        const { parents, tips, charged, count } = this;
        const self = zerosFor(`${use} self`, count);
        const total = zerosFor(`${use} total`, count);
        for (let stack = 0; stack < weights.length; stack++) {
            if (!weights[stack]) continue;
            self[charged[stack]] += weights[stack];
            total[tips[stack]] += weights[stack];
        }
        for (let node = count - 1; node > 0; node--) {
            if (total[node]) total[parents[node]] += total[node];
        }
        return { self, total };
    }
}
