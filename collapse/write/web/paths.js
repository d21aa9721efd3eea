// What the page makes of a frame's file: a short form, and whether the code is the application's.

const LIBRARY_PATH = new RegExp(
    [
        "lualib/(skynet|snax|http/|loader\\.lua)",
        "(^|/)(resty|ngx|lua_modules|site_perl|vendor_perl)/",
        "/lib/perl5/",
        "^/usr/(local/)?(share|lib|lib64)/(lua|perl|x86_64|aarch64)",
    ].join("|"),
);

/** @param {Name} name */
function isApplication({ kind, file }) {
    return (kind === KIND.perl || (kind === KIND.lua && file !== "")) && !LIBRARY_PATH.test(file);
}

/** @param {Name} name */
function isFramework(name) {
    if (name.kind === KIND.marker) return ["[coroutine]", "[tail call]"].includes(name.text);
    return name.kind !== KIND.root && !isApplication(name);
}

/**
 * The shortest ending of each long path that no other path has.
 * @param {string[]} paths
 */
function shortPaths(paths) {
    /** @param {string} path */
    const endings = (path) =>
        path
            .split("/")
            .slice(-8)
            .map((_, i, all) => all.slice(i).join("/"));
    const distinct = [...new Set(paths)];
    /** @type {Map<string, number>} */
    const uses = new Map();
    for (const end of distinct.flatMap(endings)) uses.set(end, (uses.get(end) ?? 0) + 1);
    return new Map(
        distinct.map((path) => {
            const own = endings(path).filter((end) => uses.get(end) === 1 && end !== "init.lua");
            return [path, path.split("/").length > 2 ? (own.pop() ?? path) : path];
        }),
    );
}
