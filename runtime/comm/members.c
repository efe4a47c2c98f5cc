#include "runtime/comm/members.h"

int iso_member_index(const struct iso_members *members, int pe)
{
    if (members->list) {
        for (int index = 0; index < members->size; index++)
            if (members->list[index] == pe)
                return index;
        return -1;
    }
    int distance = pe - members->start;
    int index = distance / members->stride;
    return distance % members->stride == 0 && index >= 0 && index < members->size ? index : -1;
}
