// Keeping results and memory from one drawing to the next.

/**
 * A function that works again only when it gets other arguments than last time.
 * @template {unknown[]} Arguments
 * @template Result
 * @param {(...values: Arguments) => Result} work
 * @returns {(...values: Arguments) => Result}
 */
function remembered(work) {
    /** @type {{values: Arguments, result: Result} | undefined} */
    let last;
    return (...values) => {
        if (!last?.values.every((value, index) => value === values[index])) {
            last = { values, result: work(...values) };
        }
        return last.result;
    };
}

/** @type {Map<string, Float64Array>} */
const reusedArrays = new Map();

/**
 * Zeros, which hold until the same use asks again. New memory would take longer than the sums.
 * @param {string} use
 * @param {number} length
 */
function zerosFor(use, length) {
    const last = reusedArrays.get(use);
    const array = last?.length === length ? last.fill(0) : new Float64Array(length);
    reusedArrays.set(use, array);
    return array;
}
