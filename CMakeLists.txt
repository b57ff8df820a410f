cmake_minimum_required(VERSION 3.22)
project(cutline VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Finds out why the GPUs waited, and what a fix would save")

option(CUTLINE_CUDA "Build the parts that need the CUDA Toolkit, if it is found" ON)
option(CUTLINE_WERROR "Treat warnings as errors" OFF)
set(CUTLINE_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(CTest)
include(GNUInstallDirs)

# The build tree mirrors the install tree, so one relative path finds the private files in both.
set(CUTLINE_PRIVATE_DIR lib/cutline)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CUTLINE_PRIVATE_DIR})

add_compile_definitions(_GNU_SOURCE)
set(warnings -Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2
             -Wvla -Wundef -Wwrite-strings $<$<BOOL:${CUTLINE_WERROR}>:-Werror>)
add_compile_options("$<$<COMPILE_LANGUAGE:C>:${warnings}>")
if(CUTLINE_SANITIZE)
  set(sanitize -fsanitize=${CUTLINE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_options("$<$<COMPILE_LANGUAGE:C>:${sanitize}>")
  add_link_options(-fsanitize=${CUTLINE_SANITIZE})
endif()

find_package(Threads REQUIRED)
if(CUTLINE_CUDA)
  find_package(CUDAToolkit 12 QUIET)
endif()
if(NOT CUDAToolkit_FOUND)
  message(STATUS "No CUDA Toolkit: building without the collector and the workloads")
endif()

if(CUDAToolkit_FOUND AND EXISTS "${CUDAToolkit_NVCC_EXECUTABLE}")
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE} CACHE FILEPATH "CUDA compiler")
  # The driver compiles the PTX of the first for any GPU that the others do not cover.
  set(CMAKE_CUDA_ARCHITECTURES 75 80-real 90-real CACHE STRING "GPUs to build device code for")
  enable_language(CUDA)
  add_subdirectory(kernels)
  add_subdirectory(workloads)
  add_subdirectory(analyzer/device/cuda)
endif()

if(CUDAToolkit_FOUND)
  add_subdirectory(collector)
endif()
add_subdirectory(analyzer)
add_subdirectory(packaging)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
