/* isoheap-info --self-test: checks an installation as a job under the site's own launcher. */
#ifndef ISO_SELF_TEST_H
#define ISO_SELF_TEST_H

/* Returns the exit status. */
int iso_self_test(void);

#endif
