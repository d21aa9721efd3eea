// What the scripts of the SVG and of the page begin with. The files of each share one scope.
"use strict";

/** @param {string} id */
function byId(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * As printf does it, which rounds a tie to the even digit. toFixed rounds it up.
 * @param {number} value not negative
 * @param {number} decimals
 */
function fixed(value, decimals) {
    if ((value * 2 ** (decimals + 1)) % 2 !== 1) return value.toFixed(decimals);
    const below = Math.floor(value * 10 ** decimals);
    return ((below + (below % 2)) / 10 ** decimals).toFixed(decimals);
}
