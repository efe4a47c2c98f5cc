/* A fork handler that is registered before the library's: by a library (LIBRARY), or by a program
 * (LOADS) that then loads the rest (PLUG_IN) from the path in its argument. */
#include <dlfcn.h>
#include <pthread.h>
#include <shmem.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

extern int is_child;
int run_job(const int *flag);

#if defined(LIBRARY) || defined(LOADS)
int is_child;

static void note_child(void)
{
    is_child = 1;
}

__attribute__((constructor)) static void install(void)
{
    pthread_atfork(NULL, NULL, note_child);
}
#else
int run_job(const int *flag)
{
    int status = -1;
    shmem_init();
    pid_t child = fork();
    if (child == 0)
        _exit(*flag);
    if (waitpid(child, &status, 0) != child || WEXITSTATUS(status) != 1 || *flag)
        shmem_global_exit(1);
    if (shmem_my_pe() == 0)
        puts(shmem_ptr(flag, 1) ? "shared" : "private");
    shmem_finalize();
    return 0;
}
#endif

#ifdef LOADS
int main(int argc, char **argv)
{
    void *plug_in = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
    return plug_in ? ((__typeof__(&run_job))dlsym(plug_in, "run_job"))(&is_child) : 2;
}
#elif !defined(LIBRARY) && !defined(PLUG_IN)
int main(void)
{
    is_child = 0; /* which moves it into the executable */
    return run_job(&is_child);
}
#endif
