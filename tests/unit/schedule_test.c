/* Events that come while the thread's clock stands still, as when a hypervisor has its CPU. */
#include "preload/arch/self.h"
#include "preload/signal/process.h"
#include "preload/signal/schedule.h"
#include "preload/signal/timer.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* No test can use this much CPU time, so the real clock hardly moves by it. */
#define PERIOD (1000 * SECOND)

enum {
    MOST_ADVANCED = 4, /* the slack, the overdraft, and the event that passes those */
};

struct process process;

void timer_postpone(struct thread *thread, uint64_t time_ns)
{
    (void)thread, (void)time_ns;
    fail_msg("no signal here is the timer's");
}

bool cpu_may_be_in_kernel(const ucontext_t *context)
{
    (void)context;
    return false;
}

static void test_counted_events_outrun_the_clock_no_further_than_others(void **unused)
{
    (void)unused;
    static struct region region;
    static struct thread thread = {.schedule.clock = CLOCK_THREAD_CPUTIME_ID};
    process.region = &region;
    process.settings.frequency = 1;
    process.period_ns = process.unit_ns = PERIOD;
    process.tick_ns = 4 * MILLISECOND;
    siginfo_t event = {.si_code = POLL_IN};
    ucontext_t context;
    for (size_t i = 0; i < sizeof context; i++) /* no two registers are equal */
        ((uint8_t *)&context)[i] = (uint8_t)(i & ~1u);
    unsigned counted = 0;
    uint64_t weighed = 0;
    for (unsigned i = 0; i < 100; i++) {
        if (schedule_count(&thread.schedule, &event, &context))
            counted++;
        else
            weighed += schedule_weigh(&thread, &event, &context);
    }
    assert_int_equal(counted + weighed, MOST_ADVANCED);
    assert_int_equal(counted > 0, cpu_proves_user_code(&context));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_counted_events_outrun_the_clock_no_further_than_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
