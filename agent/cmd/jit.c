/* `luasamp jit`: what LuaJIT does not compile, and why. */
#include "agent/cmd/command.h"
#include "agent/record/record.h"
#include "agent/sink/sinks.h"

static bool check(const struct options *options, struct error *error)
{
    return options->pid || options->command || error_set(error, COMMAND_NO_TARGET);
}

static int jit(const struct options *options)
{
    return record_run(
        &(struct recording){options, {progress_sink_add, jit_sink_add}, .say = command_note});
}

COMMAND(jit_command, .name = "jit", .summary = "show what LuaJIT does not compile, and why",
        .order = 45, .syntax = {FOR_JIT, OPERANDS_COMMAND},
        .usage = "luasamp jit [OPTIONS] -- COMMAND...\n"
                 "luasamp jit [OPTIONS] -p PID [SECONDS]\n",
        .description =
            "Lists the hot functions that LuaJIT interprets. For each it tells where and why\n"
            "traces abort, and what is blacklisted. It also reports flushes of the trace\n"
            "cache. Nothing in the VM is changed.\n",
        .examples = "luasamp jit -p \"$(cat nginx.pid)\" -t 10\n"
                    "luasamp jit -v -- luajit app.lua\n",
        .check = check, .execute = jit);
