// Searching frames. The browser's regular expressions backtrack, so that `(\w+_?)+:` would freeze
// the page. They only judge single characters here, and an automaton follows all ways at once.

const MOST_STATES = 2000;
const LABEL_FRAME = /^\[\w{2,} [^\]]+\]$/;
const TOKEN = /\[(?:\\.|[^\]\\])*\]|\\(?:x\w\w|u\w{4}|.)|\(\?[:=!]|(?:\{\d+,?\d*\}|[*+?])\??|./gs;

/**
 * @typedef {object} State
 * @property {State[]} next none if the pattern has matched
 * @property {(character: string) => boolean} [takes] a character, to go on
 * @property {(text: string, at: number) => boolean} [holds] a condition for going on
 * @property {number} [seen] the last step that reached it
 *
 * @typedef {(next: State) => State} Piece makes the states of a part of the pattern
 */

let searchStep = 0;

/**
 * @param {State} start
 * @param {string} text
 * @param {number} from
 * @param {boolean} isAnchored the match must begin at `from`
 */
function automatonMatches(start, text, from, isAnchored) {
    let pending = [start];
    for (let at = from; at <= text.length && pending.length; at++) {
        const step = ++searchStep;
        const following = isAnchored ? [] : [start];
        for (let state = pending.pop(); state; state = pending.pop()) {
            if (state.seen === step) continue;
            state.seen = step;
            if (!state.next.length) return true;
            if (!state.takes) {
                if (state.holds?.(text, at) ?? true) pending.push(...state.next);
            } else if (at < text.length && state.takes(text[at])) {
                following.push(state.next[0]);
            }
        }
        pending = following;
    }
    return false;
}

/** Turns tokens into pieces. It throws at what it does not know, such as a back-reference. */
class PatternParser {
    /**
     * @param {string[]} tokens
     * @param {string} flags
     */
    constructor(tokens, flags) {
        this.tokens = [...tokens];
        this.flags = flags;
        this.stateCount = 0;
        this.isLookingAhead = false;
    }

    /** @param {State} state */
    add(state) {
        if (++this.stateCount > MOST_STATES) throw new RangeError("too long");
        return state;
    }

    /** @returns {Piece} */
    choice() {
        /** @type {Piece[][]} */
        const ways = [[]];
        for (let token; (token = this.tokens.shift()) && token !== ")";) {
            if (token === "|") ways.push([]);
            else ways[ways.length - 1].push(this.repeated(this.atom(token)));
        }
        return (next) =>
            this.add({
                next: ways.map((way) => way.reduceRight((rest, piece) => piece(rest), next)),
            });
    }

    /**
     * @param {string} token
     * @returns {Piece}
     */
    atom(token) {
        if (token === "(" || token === "(?:") return this.choice();
        if (token.startsWith("(?")) return this.lookahead(token === "(?=");
        if (/^\\[1-9k]/.test(token)) throw new SyntaxError("a back-reference");
        if (LABEL_FRAME.test(token)) {
            const letters = token.split("").map((letter) => this.atom(escapePattern(letter)));
            return (next) => letters.reduceRight((rest, piece) => piece(rest), next);
        }
        const expression = new RegExp(token, `${this.flags}y`);
        /** @type {(text: string, at: number) => boolean} */
        const holds = (text, at) => {
            expression.lastIndex = at;
            return expression.test(text);
        };
        if (/^(\^|\$|\\b|\\B)$/.test(token)) return (next) => this.add({ next: [next], holds });
        return (next) => this.add({ next: [next], takes: (character) => holds(character, 0) });
    }

    /**
     * @param {boolean} mustMatch
     * @returns {Piece}
     */
    lookahead(mustMatch) {
        if (this.isLookingAhead) throw new SyntaxError("a lookahead in another");
        this.isLookingAhead = true;
        const start = this.choice()({ next: [] });
        this.isLookingAhead = false;
        return (next) =>
            this.add({
                next: [next],
                holds: (text, at) => automatonMatches(start, text, at, true) === mustMatch,
            });
    }

    /**
     * @param {Piece} piece
     * @returns {Piece}
     */
    repeated(piece) {
        const count = /^(?:([*+?])|\{(\d+)(,?)(\d*)\})/.exec(this.tokens[0] ?? "");
        if (!count) return piece;
        this.tokens.shift();
        const [, sign, low, comma, high] = count;
        const least = Number(sign ? sign === "+" : low);
        const most = sign === "?" ? 1 : Number(high || (sign || comma ? Infinity : low));
        return (next) => {
            let state = this.add({ next: [next] });
            if (most === Infinity) state.next.push(piece(state));
            for (let i = least; i < most && most < Infinity; i++) {
                state = this.add({ next: [piece(state), next] });
            }
            for (let i = 0; i < least; i++) state = piece(state);
            return state;
        };
    }
}

/** @param {string} text */
function escapePattern(text) {
    return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

/**
 * The tokens of each alternative that is outside any parentheses.
 * @param {string} pattern
 */
function alternativesOf(pattern) {
    /** @type {string[][]} */
    const alternatives = [[]];
    let depth = 0;
    for (const token of pattern.match(TOKEN) ?? []) {
        depth += Number(token[0] === "(") - Number(token === ")");
        if (token === "|" && !depth) alternatives.push([]);
        else alternatives[alternatives.length - 1].push(token);
    }
    return alternatives.filter((tokens) => tokens.length);
}

/**
 * @param {string[]} tokens
 * @param {string} flags
 * @returns {State[]} none if the tokens serve only as text
 */
function automatonOf(tokens, flags) {
    const source = tokens.join("");
    if (source === escapePattern(source) || /^\[[^\]]*\]$/.test(source)) return [];
    try {
        new RegExp(tokens.map((token) => (LABEL_FRAME.test(token) ? "a" : token)).join(""));
        return [new PatternParser(tokens, flags).choice()({ next: [] })];
    } catch {
        return []; // half typed, or meant as text
    }
}

/**
 * As with --focus, each alternative matches as plain text or as a regular expression, and a name in
 * brackets only as text. Case matters once the pattern has a capital.
 * @param {string} pattern
 * @returns {(text: string) => boolean}
 */
function searchTest(pattern) {
    if (!pattern) return () => false;
    const flags = pattern === pattern.toLowerCase() ? "i" : "";
    const alternatives = alternativesOf(pattern);
    const texts = [pattern, ...alternatives.map((tokens) => tokens.join(""))];
    const automata = alternatives.flatMap((tokens) => automatonOf(tokens, flags));
    return (text) => {
        const folded = flags ? text.toLowerCase() : text;
        return (
            texts.some((part) => folded.includes(part)) ||
            automata.some((start) => automatonMatches(start, text, 0, false))
        );
    };
}
