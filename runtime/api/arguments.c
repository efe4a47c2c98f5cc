#include "runtime/api/arguments.h"

#include "base/log.h"

void iso_bad_pe(const struct iso_members *members, int pe)
{
    iso_fatal("PE %d is out of range; the %s has %d PEs, numbered 0 to %d", pe,
              members->size == iso_facts->n_pes ? "job" : "team in use", members->size,
              members->size - 1);
}

void iso_bad_context(shmem_ctx_t ctx)
{
    if (ctx == SHMEM_CTX_INVALID)
        iso_fatal("the context is SHMEM_CTX_INVALID; check that creating it returned 0");
    iso_fatal("invalid context %p: it was destroyed, alone or with its team, or never created; "
              "pass a live one",
              (void *)ctx);
}

void iso_bad_team(shmem_team_t team)
{
    if (team == SHMEM_TEAM_INVALID)
        iso_fatal("the team is SHMEM_TEAM_INVALID; a PE that a split left out must skip the call");
    iso_fatal("invalid team %p: it was destroyed, or never created; pass a live one", (void *)team);
}

void iso_bad_program(const char *name, int pe)
{
    iso_fatal("%s is a global or static variable, which is not symmetric on PE %d because that "
              "runs another executable; use shmem_malloc",
              name, pe);
}

void iso_bad_alignment(const char *name, const void *word, size_t width)
{
    iso_fatal("%s (%p) is misaligned; this routine needs a multiple of %zu", name, word, width);
}
