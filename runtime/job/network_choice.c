#include "runtime/job/network_choice.h"

#include <string.h>

#include "base/assert.h"
#include "base/settings.h"
#include "transport/link.h"

static unsigned withdrawn;

static bool is_named_by(enum iso_setting setting, const struct iso_link_driver *driver)
{
    return strcmp(iso_setting_format(setting, iso_settings[setting].number).chars, driver->name) ==
           0;
}

/* On one host a link needs no hardware, so it is enough that the user has named it. */
unsigned iso_choice_offer(const struct iso_group *job)
{
    unsigned offer = 0;
    for (unsigned i = 0; iso_link_drivers[i]; i++) {
        const struct iso_link_driver *driver = iso_link_drivers[i];
        bool is_named = is_named_by(ISO_SET_LINK, driver) || is_named_by(ISO_SET_SEGMENT, driver);
        if ((is_named && job->local_size == job->size) || driver->probe())
            offer |= 1U << i;
    }
    return offer & ~withdrawn;
}

struct iso_choice iso_choice_make(unsigned offers, bool is_one_host)
{
    bool is_automatic = iso_settings[ISO_SET_LINK].number == 0;
    for (unsigned i = 0;; i++) {
        const struct iso_link_driver *driver = iso_link_drivers[i];
        ISO_ASSERT(driver);
        bool is_fit = offers >> i & 1;
        if (driver->needs_network && is_one_host)
            is_automatic |= is_named_by(ISO_SET_LINK, driver);
        else if (is_automatic ? is_fit : is_named_by(ISO_SET_LINK, driver))
            return (struct iso_choice){driver, !is_fit, !is_fit || !iso_link_drivers[i + 1]};
    }
}

const struct iso_link_driver *iso_choice_last_resort(void)
{
    const struct iso_link_driver *const *last = iso_link_drivers;
    while (last[1])
        last++;
    return *last;
}

void iso_choice_withdraw(const struct iso_link_driver *driver)
{
    for (unsigned i = 0; iso_link_drivers[i]; i++)
        withdrawn |= (unsigned)(iso_link_drivers[i] == driver) << i;
}

size_t iso_choice_low_pin_limit(void)
{
    size_t limit = 0;
    for (const struct iso_link_driver *const *each = iso_link_drivers; *each && !limit; each++)
        if ((*each)->low_pin_limit &&
            (iso_settings[ISO_SET_LINK].number == 0 || is_named_by(ISO_SET_LINK, *each)))
            limit = (*each)->low_pin_limit();
    return limit;
}

struct iso_choice iso_choice_alone(void)
{
    return iso_choice_make(iso_choice_offer(&(struct iso_group){.size = 2, .local_size = 1}),
                           false);
}

iso_status iso_choice_open_idle(const struct iso_link_driver *driver, struct iso_link **made)
{
    struct iso_link_config config = {0, 1, 1, 1, .reaches_own_host = true};
    return driver->open(&config, made);
}

void iso_choice_print_versions(FILE *out)
{
    for (const struct iso_link_driver *const *each = iso_link_drivers; *each; each++) {
        int length = fprintf(out, "  %s: ", (*each)->library);
        fprintf(out, "%*s%s\n", length < 9 ? 9 - length : 0, "", (*each)->version());
    }
}

void iso_choice_print_links(FILE *out)
{
    fprintf(out, "  Link between hosts like this one: %s\n", iso_choice_alone().driver->name);
    for (const struct iso_link_driver *const *each = iso_link_drivers; *each; each++) {
        struct iso_link *link = NULL;
        iso_status status = iso_choice_open_idle(*each, &link);
        /* Only now, as UCX logs its complaints to standard output. */
        fprintf(out, "  Transports of the %s link:\n", (*each)->name);
        if (status != ISO_OK) {
            fprintf(out, "    none: %s\n", iso_failure());
            continue;
        }
        for (const char *at = link->resources, *end; (end = strchr(at, ' ')); at = end + 1)
            fprintf(out, "    %.*s\n", (int)(end - at), at);
        link->ops->close(link);
    }
}
