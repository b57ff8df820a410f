# Device code only. It needs no C++ run time, so that the C linker can link it.
function(cutline_add_kernels name)
  add_library(${name} STATIC ${ARGN})
  target_include_directories(${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_options(${name} PRIVATE -lineinfo
                         -Xcompiler=-fno-exceptions,-fno-threadsafe-statics)
  target_link_libraries(${name} PUBLIC CUDA::cudart_static Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON CUDA_RUNTIME_LIBRARY None
                                           EXPORT_COMPILE_COMMANDS OFF)
endfunction()

cutline_add_kernels(workload_kernels words.cu filter.cu)
cutline_add_kernels(stand_in_kernel stand_in.cu)
