/* sudden_exit HOW [PROGRAM]: after two finalizes, the last PE goes in that way while PE 0 is still
 * at work. With PROGRAM, every PE becomes that. */
#include "neighbour.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

static void exit_at_once(int signal)
{
    (void)signal;
    _exit(0);
}

static void go(const char *how)
{
    char script[] = "test $# = 1 && test \"$1\" = \"$WORD\"";
    char *words[] = {"sh", "-c", script, "sh", "own", NULL};
    char *given[] = {"WORD=own", NULL};
    bool takes_environment = how[strlen(how) - 1] == 'e' || is(how, "execveat");
    CHECK(setenv("WORD", takes_environment ? "other" : "own", 1) == 0);
    if (is(how, "_exit"))
        _exit(0);
    if (is(how, "_Exit"))
        _Exit(0);
    if (is(how, "quick_exit"))
        quick_exit(0);
    if (is(how, "handler") && signal(SIGALRM, exit_at_once) != SIG_ERR)
        raise(SIGALRM);
    if (is(how, "daemon") && daemon(1, 1) == 0)
        _exit(0);
    if (is(how, "closefrom")) {
        closefrom(3);
        exit(0);
    }
    if (is(how, "execl") || (is(how, "close_range_exec") && close_range(3, ~0U, 0) == 0))
        execl("/bin/sh", "sh", "-c", script, "sh", "own", NULL);
    if (is(how, "execle"))
        execle("/bin/sh", "sh", "-c", script, "sh", "own", NULL, given);
    if (is(how, "execlp"))
        execlp("sh", "sh", "-c", script, "sh", "own", NULL);
    if (is(how, "execv"))
        execv("/bin/sh", words);
    if (is(how, "execve"))
        execve("/bin/sh", words, given);
    if (is(how, "execvp"))
        execvp("sh", words);
    if (is(how, "execvpe"))
        execvpe("sh", words, given);
    if (is(how, "fexecve"))
        fexecve(open("/bin/sh", O_RDONLY), words, given);
    CHECK(execl("/no/such/program", "program", NULL) == -1);
    if (is(how, "init_again"))
        shmem_init();
    CHECK(is(how, "failed_exec"));
}

int main(int argc, char **argv)
{
    CHECK(argc >= 2);
    shmem_init();
    int me = shmem_my_pe();
    bool goes = me == shmem_n_pes() - 1;
    shmem_finalize();

    int status; /* a child's way out is nothing to its parent */
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    shmem_init();
    exchange();
    shmem_finalize();

    if (argc > 2)
        execv(argv[2], argv + 2);
    if (goes)
        go(argv[1]);
    if (me == 0 && usleep(300000) == 0)
        puts("ok");
    return 0;
}
