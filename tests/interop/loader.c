/* Knows nothing of OpenSHMEM: starts a thread that keeps writing a global, and then loads, runs and
 * unloads the plug-in that its argument names. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

static atomic_long ticks;
static atomic_int done;
static long lent;

static void *tick(void *counted)
{
    for (; !atomic_load(&done); ++*(long *)counted)
        atomic_fetch_add(&ticks, 1);
    return NULL;
}

static int fail(const char *why)
{
    fprintf(stderr, "loader: %s\n", why);
    return 1;
}

int main(int argc, char **argv)
{
    static long counted;
    pthread_t thread;
    if (argc != 2 || pthread_create(&thread, NULL, tick, &counted) != 0)
        return fail("cannot start");
    if (dlsym(RTLD_DEFAULT, "shmem_init"))
        return fail("the library is loaded already");

    void *plugin = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    void (*run_job)(long *) = plugin ? (void (*)(long *))dlsym(plugin, "run_job") : NULL;
    if (!run_job)
        return fail(dlerror());
    run_job(&lent);
    dlclose(plugin);

    atomic_store(&done, 1);
    pthread_join(thread, NULL);
    return atomic_load(&ticks) == counted ? 0 : fail("writes to a global were lost");
}
