/* The names that people read. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "base/text.h"
#include "support/sketch.h"
#include "timeline/labels.h"

static void check_label(char *actual, const char *expected)
{
    assert_string_equal(actual, expected);
    free(actual);
}

static void kernels_are_demangled_and_shortened(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"_Z5saxpyifPfS_", "saxpy"},
        {"_ZN2at6native6reduceILi512EfEEvT0_", "at::native::reduce"},
        {"void at::(anonymous namespace)::fill<float, f(int)::{lambda()#1}>(int)", "at::fill"},
        {"std::enable_if<!(false), void>::type internal::gemv<int, 4>(float*)", "internal::gemv"},
        {"void at::<unnamed>::pool<float>(float*)", "at::pool"},
        {"volta_sgemm_128x64_nn", "volta_sgemm_128x64_nn"},
        {"CUDA graph 3", "CUDA graph 3"},
        {"scale (fused)", "scale (fused)"},
        {"<script>", "<script>"},
        {"_Znonsense", "_Znonsense"},
        {"", "(unnamed)"},
    };
    struct catalog *catalog = catalog_new();
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_label(label_kernel(catalog, catalog_name(catalog, cases[i][0]), true), cases[i][1]);
    check_label(label_kernel(catalog, catalog_name(catalog, cases[0][0]), false),
                "saxpy(int, float, float*, float*)");
    catalog_free(catalog);
}

static void instances_of_a_template_are_told_apart(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"void each<(int)4, at::CUDAFunctor_add<float>>(int)", "each<CUDAFunctor_add>"},
        {"void each<at::clamp_scalar_op(at::TensorIteratorBase&)::{lambda()#1}>(int)",
         "each<clamp_scalar_op>"},
        {"std::enable_if<true, void>::type norm<float, (int)512>(pair<int>)", "norm<float,512>"},
        {"saxpy(int, float*)", "saxpy"},
        {"<script>", "<script>"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_label(label_variant(cases[i][0]), cases[i][1]);
}

static void deep_nesting_spares_the_stack(void **state)
{
    (void)state;
    struct catalog *catalog = catalog_new();
    for (size_t depth = 1000; depth < 2000000; depth *= 2) {
        char *name = memory_zeroed(depth + 6, 1);
        memset(stpcpy(name, "_Z1f"), 'P', depth);
        name[depth + 4] = 'i';
        uint32_t stored = catalog_name(catalog, name);
        char *label = label_kernel(catalog, stored, true);
        assert_true(strcmp(label, "f") == 0 || strcmp(label, catalog_text(catalog, stored)) == 0);
        free(label);
        free(name);
    }
    catalog_free(catalog);
}

static void lanes_say_only_what_tells_them_apart(void **state)
{
    (void)state;
    struct catalog *catalog = catalog_new();
    uint32_t gpu = catalog_gpu(catalog, NONE, NONE, 1);
    uint32_t process = sketch_process(catalog, NONE, 77);
    uint32_t lane = catalog_lane(catalog, process, gpu, 2);
    check_label(label_lane(catalog, lane), "GPU 1");
    uint32_t other = catalog_lane(catalog, sketch_process(catalog, NONE, 78), gpu, 2);
    check_label(label_lane(catalog, lane), "GPU 1 pid 77");
    catalog_lane(catalog, process, gpu, 3);
    catalog->processes.items[process].rank = 3;
    check_label(label_lane(catalog, lane), "GPU 1 rank 3 context 2");
    check_label(label_lane(catalog, other), "GPU 1 pid 78");
    catalog_free(catalog);
}

static void sites_give_what_is_known(void **state)
{
    (void)state;
    struct catalog *catalog = catalog_new();
    struct site site = {catalog_name(catalog, "_Z6uploadv"), catalog_name(catalog, "/src/main.c"),
                        31, 0x1a};
    check_label(label_site(catalog, catalog_site(catalog, &site)), "upload (main.c:31)");
    site.file = catalog_name(catalog, "/bin/app");
    site.line = 0;
    check_label(label_site(catalog, catalog_site(catalog, &site)), "upload+0x1a (app)");
    site.function = NONE;
    check_label(label_site(catalog, catalog_site(catalog, &site)), "app+0x1a");
    catalog_free(catalog);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernels_are_demangled_and_shortened),
        cmocka_unit_test(instances_of_a_template_are_told_apart),
        cmocka_unit_test(deep_nesting_spares_the_stack),
        cmocka_unit_test(lanes_say_only_what_tells_them_apart),
        cmocka_unit_test(sites_give_what_is_known),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
