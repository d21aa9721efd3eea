/* `luasamp latency`: how long each lua_pcall and lua_resume takes. */
#include "agent/cmd/command.h"
#include "agent/record/record.h"
#include "agent/sink/sinks.h"

#include <string.h>

#define PTRACE_OPTION "--engine ptrace"

/* Code that is shared with record advises record's option, which is refused here. */
static void say(const char *text)
{
    const char *option = strstr(text, PTRACE_OPTION);
    if (!option) {
        command_note(text);
        return;
    }
    const char *rest = option + strlen(PTRACE_OPTION);
    bool is_quoted = option > text && option[-1] == '`' && *rest == '`';
    command_say("%.*s`luasamp record " PTRACE_OPTION "` (which samples, but times no call)%s",
                (int)(option - text) - is_quoted, text, rest + is_quoted);
}

static bool check(const struct options *options, struct error *error)
{
    if (options->refused || options->engine == ENGINE_PTRACE)
        return error_set(error, "--%s is an option of `luasamp record`, not of latency",
                         options->refused ? options->refused : "engine ptrace");
    return options->pid || options->command || error_set(error, COMMAND_NO_TARGET);
}

static int latency(const struct options *options)
{
    return record_run(
        &(struct recording){options, {progress_sink_add, latency_sink_add}, .say = say});
}

COMMAND(latency_command, .name = "latency", .summary = "time each lua_pcall and lua_resume",
        .order = 40, .syntax = {FOR_LATENCY, OPERANDS_COMMAND},
        .usage = "luasamp latency [OPTIONS] -- COMMAND...\n"
                 "luasamp latency [OPTIONS] -p PID [SECONDS]\n",
        .description =
            "Times every lua_pcall and lua_resume of a program that embeds Lua or LuaJIT.\n"
            "Prints a histogram, a row for each entry function, and what the slowest calls\n"
            "were doing. With --coroutines it times each request or message as a whole.\n",
        .examples = "luasamp latency -p \"$(cat nginx.pid)\" -t 60\n"
                    "luasamp latency --coroutines --service agent -- ./skynet config\n",
        .check = check, .execute = latency);
