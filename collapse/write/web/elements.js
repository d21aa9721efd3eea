// Making elements. Text from the target reaches the document only as text nodes and attributes.

/**
 * @param {string} kind a tag, and then classes: "td.name"
 * @param {...(string | Node)} content
 */
function make(kind, ...content) {
    const [tag, ...classes] = kind.split(".");
    const element = document.createElement(tag);
    if (classes.length) element.className = classes.join(" ");
    element.append(...content);
    return element;
}

/**
 * @param {string} key by which it gets the focus back when it is made again
 * @param {() => void} action
 * @param {...(string | Node)} content
 */
function button(key, action, ...content) {
    const element = make("button", ...content);
    element.dataset.key = key;
    element.addEventListener("click", action);
    return element;
}

/**
 * @param {HTMLElement} element
 * @param {string} title
 */
function titled(element, title) {
    element.title = title;
    return element;
}

/**
 * @param {HTMLElement} element a button
 * @param {boolean} isPressed
 */
function pressed(element, isPressed) {
    element.setAttribute("aria-pressed", `${isPressed}`);
    return element;
}

/** @param {string} colour */
function swatch(colour) {
    const element = make("i.swatch");
    element.style.background = colour;
    return element;
}

/** @param {string} id of an input or a select */
function field(id) {
    return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * @param {string} id of a select
 * @param {string[][]} options each a value and its text
 * @param {string} value
 */
function offer(id, options, value) {
    const select = field(id);
    const listed = JSON.stringify(options);
    if (select.dataset.listed !== listed) {
        select.replaceChildren(...options.map(([choice, text]) => new Option(text, choice)));
    }
    select.dataset.listed = listed;
    select.value = value;
}

/**
 * Lets the arrow keys move among an element's buttons.
 * @param {HTMLElement} list
 * @param {string} selector
 */
function walkWithArrows(list, selector) {
    list.addEventListener("keydown", (event) => {
        const items = /** @type {HTMLElement[]} */ ([...list.querySelectorAll(selector)]);
        const step = Number(event.key === "ArrowDown") - Number(event.key === "ArrowUp");
        if (!step) return;
        event.preventDefault();
        items[items.findIndex((item) => item === event.target) + step]?.focus();
    });
}

/** @param {KeyboardEvent} event */
function isBrowserKey(event) {
    return event.altKey || event.ctrlKey || event.metaKey;
}
