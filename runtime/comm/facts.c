#include "runtime/comm/facts.h"

struct iso_facts iso_writable_facts;
