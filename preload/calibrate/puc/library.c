/* The names of the standard library's C functions, which a stripped binary does not have. */
#include "preload/calibrate/puc/scratch.h"

/* The first name noted for a function stays, so old aliases come last. */
static const char source[] =
    "local note = ...\n"
    "if not (pairs and ipairs and type and package) then return end\n"
    "local aliases = {atan2 = 1, gfind = 1, mod = 1, loadstring = 1, unpack = 1}\n"
    "local function note_all(prefix, functions, late)\n"
    "  for name, value in pairs(functions) do\n"
    "    if type(value) == 'function' and aliases[name] == late then note(prefix .. name, value) "
    "end\n"
    "  end\n"
    "end\n"
    "if table and table.unpack then note('table.unpack', table.unpack) end\n"
    "for pass = 1, 2 do\n"
    "  for name, library in pairs(package.loaded) do\n"
    "    note_all(name == '_G' and '' or name .. '.', library, pass == 2 and 1 or nil)\n"
    "  end\n"
    "end\n"
    "note('ipairs iterator', (ipairs({})))\n"
    "for i, searcher in ipairs(package.searchers or package.loaders) do\n"
    "  note('package.searchers[' .. i .. ']', searcher)\n"
    "end\n"
    "if string then note('string.gmatch iterator', string.gmatch('', '')) end\n"
    "if coroutine then note('coroutine.wrap function', coroutine.wrap(note_all)) end\n"
    "if utf8 then note('utf8.codes iterator', (utf8.codes(''))) end\n"
    "if io then\n"
    "  note_all('file:', getmetatable(io.stdin).__index)\n"
    "  note_all('file:', getmetatable(io.stdin))\n"
    "  note('io.lines iterator', io.stdin:lines())\n"
    "end\n";

static int note(scratch_state *state)
{
    const char *name = scratch.to_string(state, 1, NULL);
    if (name)
        puc_facts_give_name(scratch.facts,
                            scratch_offset((uint64_t)scratch.to_c_function(state, 2)), name);
    return 0;
}

void library_learn(void)
{
    scratch_run(source, (scratch_function *[]){note, NULL});
}
