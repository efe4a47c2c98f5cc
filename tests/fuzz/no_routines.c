/* Takes the place of the generated table, which the library's messages refer to. */
#include "base/routine.h"

const char iso_routine_names[ISO_ROUTINE_LIMIT][ISO_ROUTINE_NAME_SIZE];
