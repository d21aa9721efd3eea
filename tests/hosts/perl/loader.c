/* `loader PLUGIN ARGUMENT...` has no perl of its own: it opens the plugin and calls its main. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv, char **environment)
{
    if (getenv("LOAD_LATE"))
        usleep(200000);
    int binding = getenv("LOAD_LAZILY") ? RTLD_LAZY : RTLD_NOW;
    void *plugin = argc > 1 ? dlopen(argv[1], binding | RTLD_GLOBAL) : NULL;
    int (*run)(int, char **, char **) = plugin ? dlsym(plugin, "main") : NULL;
    if (!run) {
        fprintf(stderr, "loader: %s\n", argc > 1 ? dlerror() : "no plugin given");
        return 2;
    }
    int status = run(argc - 1, argv + 1, environment);
    return dlclose(plugin) || status;
}
