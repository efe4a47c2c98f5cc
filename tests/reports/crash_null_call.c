/* A PE calls through a null function pointer. */
#include "case.h"

void (*volatile on_step)(void);

APART void step(void)
{
    on_step(); /* @call */
    puts("stepped");
}

int main(void)
{
    if (start() == 1)
        step(); /* @caller */
    return finish();
}
