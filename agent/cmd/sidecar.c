/* `luasamp sidecar`: the agent that a preloaded libluasamp.so starts for its process tree. */
#include "agent/record/sidecar.h"
#include "agent/cmd/command.h"
#include "agent/record/record.h"
#include "agent/sink/sinks.h"
#include "preload/wire/join.h"

#include <stdlib.h>

static bool suits_preloading(const struct options *options, struct error *error)
{
    const char *output = options->output ? options->output : "";
    if (strcmp(output, "-") == 0 || strcmp(output, "/dev/stdout") == 0 ||
        strcmp(output, "/dev/stderr") == 0)
        return error_set(error, "under LD_PRELOAD the profile cannot go to the program's own "
                                "output; set LUASAMP_OUTPUT to a file, or use `luasamp record -f`");
    if (options->pid || options->engine == ENGINE_PTRACE || options->distribution)
        return error_set(error, "LUASAMP_PID, LUASAMP_DISTR and LUASAMP_ENGINE=ptrace do not work "
                                "under LD_PRELOAD; use `luasamp record`");
    return true;
}

static int sidecar(const struct options *defaults)
{
    struct ucred host;
    struct options options = *defaults;
    struct error error;
    socklen_t size = sizeof host;
    if (getsockopt(SIDECAR_SOCKET, SOL_SOCKET, SO_PEERCRED, &host, &size) != 0) {
        command_say("the sidecar is started by libluasamp.so; see `luasamp record --help`");
        return EXIT_USAGE;
    }
    sidecar_prepare();
    if (options_from_environment(&options, &error) && suits_preloading(&options, &error))
        return record_as_sidecar(
            &(struct recording){&options, {file_sink_add, push_sink_add}, .say = command_note},
            &host);
    sidecar_decline(command_note, &error);
    return EXIT_FAILURE;
}

COMMAND(sidecar_command, .name = "sidecar", .execute = sidecar);
