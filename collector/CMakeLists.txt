# The library that the driver loads into a recorded program. It needs only libc at run time.
find_path(CUPTI_INCLUDE_DIR cupti.h
  HINTS ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_LIBRARY_ROOT}/extras/CUPTI/include
        ${CUDAToolkit_BIN_DIR}/../extras/CUPTI/include)
if(NOT CUPTI_INCLUDE_DIR)
  message(WARNING "The CUDA Toolkit has no CUPTI headers: building without the collector")
  return()
endif()

add_library(cupti_headers INTERFACE)
target_include_directories(cupti_headers SYSTEM INTERFACE
  ${CUPTI_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS})

file(GLOB sources CONFIGURE_DEPENDS *.c)

add_library(cutline-collector MODULE ${sources})
target_include_directories(cutline-collector PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(cutline-collector PRIVATE
  CUTLINE_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
target_link_libraries(cutline-collector PRIVATE cupti_headers Threads::Threads ${CMAKE_DL_LIBS})
# Its threads and hooks outlive any dlclose.
target_link_options(cutline-collector PRIVATE
  -static-libgcc -Wl,-z,nodelete -Wl,--exclude-libs,ALL)
set_target_properties(cutline-collector PROPERTIES C_VISIBILITY_PRESET hidden)

add_executable(cutline-probe probe/probe.c)
target_link_libraries(cutline-probe PRIVATE cupti_headers ${CMAKE_DL_LIBS})
set_target_properties(cutline-probe PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})

install(TARGETS cutline-collector cutline-probe DESTINATION ${CUTLINE_PRIVATE_DIR})
