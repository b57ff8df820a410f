/* A radix sort from the top digit down, which permutes each level in place. */
#include "base/sort.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/parallel.h"

enum {
    DIGIT_BITS = 8,
    BUCKETS = 1 << DIGIT_BITS,
    FEW = 24,
    WORTH_THREADS = 1 << 16
};

struct order {
    size_t size;
    int (*compare_ties)(const void *, const void *);
};

static int64_t key_of(const char *item)
{
    int64_t key;
    memcpy(&key, item, sizeof key);
    return key;
}

static bool comes_after(const struct order *order, const char *a, const char *b)
{
    if (key_of(a) != key_of(b))
        return key_of(a) > key_of(b);
    return order->compare_ties && order->compare_ties(a, b) > 0;
}

static void swap(char *a, char *b, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(int64_t)) {
        int64_t word = key_of(a + at);
        memcpy(a + at, b + at, sizeof word);
        memcpy(b + at, &word, sizeof word);
    }
}

/* Gives up, and returns false, after `budget` moves. Traces are mostly in order already. */
static bool insertion_sort(const struct order *order, char *items, size_t count, size_t budget)
{
    size_t size = order->size;
    for (size_t i = 1; i < count; i++)
        for (char *at = items + i * size; at > items && comes_after(order, at - size, at);
             at -= size) {
            if (budget-- == 0)
                return false;
            swap(at - size, at, size);
        }
    return true;
}

static size_t digit_of(const char *item, int64_t lowest, int shift)
{
    return ((uint64_t)key_of(item) - (uint64_t)lowest) >> shift;
}

/* Groups the items by digit, and says where each group ends. */
static void distribute(char *items, size_t count, size_t size, int64_t lowest, int shift,
                       size_t ends[BUCKETS])
{
    size_t next[BUCKETS] = {0};
    for (size_t i = 0; i < count; i++)
        next[digit_of(items + i * size, lowest, shift)]++;
    for (size_t digit = 0, total = 0; digit < BUCKETS; digit++) {
        ends[digit] = total + next[digit];
        next[digit] = total;
        total = ends[digit];
    }
    for (size_t digit = 0; digit < BUCKETS; digit++)
        while (next[digit] < ends[digit]) {
            char *item = items + next[digit] * size;
            char *home = items + next[digit_of(item, lowest, shift)]++ * size;
            if (home != item)
                swap(item, home, size);
        }
}

struct groups {
    const struct order *order;
    char *items;
    size_t ends[BUCKETS];
    bool has_threads; /* they are already sorted on several */
};

static void sort(const struct order *order, char *items, size_t count, bool has_threads);

static void sort_group(void *context, size_t worker, size_t digit)
{
    (void)worker;
    const struct groups *groups = context;
    size_t start = digit ? groups->ends[digit - 1] : 0, count = groups->ends[digit] - start;
    if (count > 1)
        sort(groups->order, groups->items + start * groups->order->size, count,
             groups->has_threads);
}

static void sort(const struct order *order, char *items, size_t count, bool has_threads)
{
    if (insertion_sort(order, items, count, count <= FEW ? SIZE_MAX : count / 4))
        return;
    int64_t lowest = INT64_MAX, highest = INT64_MIN;
    for (size_t i = 0; i < count; i++) {
        int64_t key = key_of(items + i * order->size);
        lowest = key < lowest ? key : lowest;
        highest = key > highest ? key : highest;
    }
    if (lowest == highest) {
        qsort(items, count, order->size, order->compare_ties);
        return;
    }
    int bits = 64 - __builtin_clzll((uint64_t)highest - (uint64_t)lowest);
    struct groups groups = {order, items, .has_threads = has_threads || count >= WORTH_THREADS};
    distribute(items, count, order->size, lowest, bits > DIGIT_BITS ? bits - DIGIT_BITS : 0,
               groups.ends);
    if (groups.has_threads && !has_threads)
        parallel_each(BUCKETS, &groups, sort_group);
    else
        for (size_t digit = 0; digit < BUCKETS; digit++)
            sort_group(&groups, 0, digit);
}

void sort_by_key(void *items, size_t count, size_t size,
                 int (*compare_ties)(const void *, const void *))
{
    sort(&(struct order){size, compare_ties}, items, count, false);
}
