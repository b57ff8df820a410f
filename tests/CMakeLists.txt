# Each unit/test_*.c is a cmocka program, and each cli/test_*.py drives the real binary.
find_library(CMOCKA_LIBRARY cmocka REQUIRED)
find_program(PYTEST NAMES pytest-3 pytest REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
add_library(test_support INTERFACE)
target_sources(test_support INTERFACE ${support_sources})
target_include_directories(test_support INTERFACE .)
target_compile_definitions(test_support INTERFACE TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_link_libraries(test_support INTERFACE analyzer ${CMOCKA_LIBRARY})
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME unit/${name} COMMAND ${name})
endforeach()

# LeakSanitizer guesses the bounds of a loaded library's thread-local block from its address, and
# crashes when it guesses wrong, as it can for the collector's.
set(cli_environment CUTLINE_BUILD=${PROJECT_BINARY_DIR} PYTHONDONTWRITEBYTECODE=1
                    ASAN_OPTIONS=intercept_tls_get_addr=0)
file(GLOB cli_tests CONFIGURE_DEPENDS cli/test_*.py)
foreach(source ${cli_tests})
  get_filename_component(name ${source} NAME_WE)
  add_test(NAME cli/${name} COMMAND ${PYTEST} -q -rs -p no:cacheprovider ${source})
  set_tests_properties(cli/${name} PROPERTIES ENVIRONMENT "${cli_environment}")
endforeach()

if(TARGET cutline-collector)
  add_subdirectory(double)
  add_subdirectory(gpu)
endif()
