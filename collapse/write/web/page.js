// Draws the page for its address, and starts it. This file comes last.

function drawView() {
    const { now, old } = currentScene();
    const [isEmpty, isTable] = [!now.side.total && !old?.side.total, currentView() === "table"];
    byId("empty").hidden = !isEmpty;
    byId("graph").hidden = isEmpty || isTable;
    byId("table").hidden = isEmpty || !isTable;
    if (isTable !== Boolean(byId("table").childElementCount)) byId("view").scrollTop = 0;
    if (isEmpty || isTable) lastDrawing = undefined;
    if (!isTable) byId("table").replaceChildren();
    if (isEmpty) showDetails("");
    else if (isTable) drawTable();
    else drawGraph();
}

/** Buttons are made anew, so the one with the focus is found again by its key. */
function draw() {
    const focused = /** @type {HTMLElement | null} */ (document.activeElement);
    drawStallList();
    drawTimeline();
    drawStall();
    drawControls();
    drawStatus();
    drawSource();
    drawView();
    if (!focused || focused.offsetParent || focused === document.body) return;
    const again = [...document.querySelectorAll("button")].find(
        ({ dataset, offsetParent }) =>
            offsetParent && dataset.key && dataset.key === focused.dataset.key,
    );
    (again ?? byId(`show-${currentView()}`)).focus({ preventScroll: true });
}

/** @param {KeyboardEvent} event */
function onPageKey(event) {
    const isTyping = /** @type {Element} */ (event.target).matches?.("input:not([type=checkbox])");
    if (
        (event.key === "f" && (event.ctrlKey || event.metaKey)) ||
        (event.key === "/" && !isTyping)
    ) {
        event.preventDefault();
        field("search").focus();
        field("search").select();
    } else if (event.key === "Escape" && !isTyping) {
        const undo = narrowings()[0]?.[1] ?? {};
        const isSearchNext = setting("search") && !(zoomKey() in undo || "pick" in undo);
        setsOldNext = false;
        go(isSearchNext ? { search: null } : undo);
    }
}

function showAddress() {
    readAddress();
    draw();
}

byId("title").textContent = document.title;
listenToControls();
listenToGraph();
listenToTimeline();
walkWithArrows(byId("table"), "tbody button");
walkWithArrows(byId("stall-list"), "button");
window.addEventListener("keydown", onPageKey);
window.addEventListener("resize", draw);
window.addEventListener("popstate", showAddress);
showAddress();
