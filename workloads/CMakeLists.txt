add_library(workload_common STATIC common/driver.c common/flags.c common/lane.c common/reference.c
                                   common/workload.c)
target_include_directories(workload_common PUBLIC common)
target_link_libraries(workload_common PUBLIC workload_kernels)
# Whatever the build type, so that findings can name their lines.
target_compile_options(workload_common PUBLIC -g -fno-optimize-sibling-calls)

function(cutline_add_workload name)
  add_executable(cutline-${name} ${ARGN})
  target_link_libraries(cutline-${name} PRIVATE workload_common)
  set_target_properties(cutline-${name} PROPERTIES LINKER_LANGUAGE C CUDA_RUNTIME_LIBRARY None)
  install(TARGETS cutline-${name})
endfunction()

foreach(name pipeline streams texture exchange share)
  cutline_add_workload(${name} ${name}.c)
endforeach()
file(GLOB fault_sources CONFIGURE_DEPENDS faults/*.c)
cutline_add_workload(faults ${fault_sources})
