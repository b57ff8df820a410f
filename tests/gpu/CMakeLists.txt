# Programs for a real GPU. Their tests are labelled "gpu", and skip where there is none.
if(NOT CMAKE_CUDA_COMPILER_LOADED)
  return()
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

function(add_program name runtime)
  add_executable(${name} programs.cu)
  target_compile_options(${name} PRIVATE -g ${ARGN})
  target_link_libraries(${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${name} PROPERTIES CUDA_RUNTIME_LIBRARY ${runtime})
endfunction()

add_program(static-runtime Static)
add_program(shared-runtime Shared)
add_program(per-thread-stream Static --default-stream=per-thread)

if(TARGET CUDA::cuda_driver)
  add_executable(driver-only driver_only.c)
  target_include_directories(driver-only PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(driver-only PRIVATE CUDA::cuda_driver Threads::Threads)
  set_target_properties(driver-only PROPERTIES SKIP_BUILD_RPATH ON) # never the toolkit's stub
endif()

if(TARGET CUDA::cupti)
  add_library(idle-client MODULE idle_client.c)
  target_link_libraries(idle-client PRIVATE cupti_headers CUDA::cupti)
endif()

foreach(name test_real_programs test_real_workloads)
  add_test(NAME gpu/${name}
    COMMAND ${PYTEST} -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/${name}.py)
  set_tests_properties(gpu/${name} PROPERTIES LABELS gpu RUN_SERIAL ON
    ENVIRONMENT "CUTLINE_BUILD=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1")
endforeach()
