/* Assertions about the diagnosis of a story. Each finishes the story and frees its timeline. */
#ifndef CUTLINE_TEST_VERDICTS_H
#define CUTLINE_TEST_VERDICTS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "rules/diagnosis.h"
#include "support/story.h"

static inline void assert_near(int64_t value_ns, int64_t expected_ns, double tolerance)
{
    int64_t slack_ns = (int64_t)(tolerance * (double)expected_ns);
    assert_in_range(value_ns, expected_ns - slack_ns, expected_ns + slack_ns);
}

/* Returns the run's length. */
static inline int64_t assert_healthy(struct story story)
{
    struct timeline *timeline = story_finish(&story);
    struct diagnosis *diagnosis = diagnosis_new(timeline);
    int64_t wall_ns = timeline->wall_ns;
    assert_near(diagnosis->replayed_ns, wall_ns, 0.02);
    assert_string_equal(diagnosis->findings.count ? diagnosis->findings.items[0].cause : "none",
                        "none");
    diagnosis_free(diagnosis);
    timeline_free(timeline);
    return wall_ns;
}

/* The first finding is that one, and its fix is predicted to leave `fixed_ns`, within 5%. */
static inline void assert_finding(struct story story, const char *symptom, const char *cause,
                                  int64_t fixed_ns)
{
    struct timeline *timeline = story_finish(&story);
    struct diagnosis *diagnosis = diagnosis_new(timeline);
    assert_near(diagnosis->replayed_ns, timeline->wall_ns, 0.02);
    assert_true(diagnosis->findings.count > 0);
    array_each (first, &diagnosis->findings) {
        assert_string_equal(first->cause, cause);
        assert_string_equal(first->symptom, symptom);
        assert_near(timeline->wall_ns - first->saving.likely_ns, fixed_ns, 0.05);
        assert_in_range(first->saving.likely_ns, first->saving.low_ns, first->saving.high_ns);
        break;
    }
    diagnosis_free(diagnosis);
    timeline_free(timeline);
}

#endif
