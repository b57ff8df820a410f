# The man pages, the completions and docs/commands.md come from the table of commands.
add_executable(generate generate.c completion.c man.c markdown.c)
target_link_libraries(generate PRIVATE analyzer)
set_target_properties(generate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

set(share ${PROJECT_BINARY_DIR}/share)
add_custom_command(OUTPUT ${share}/commands.md
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${share}/man
  COMMAND ${CMAKE_COMMAND} -E make_directory
          ${share}/man/man1 ${share}/bash-completion/completions ${share}/zsh/site-functions
  COMMAND generate ${share}
  DEPENDS generate
  COMMENT "Generating the man pages and completions")
add_custom_target(manual ALL DEPENDS ${share}/commands.md)
add_custom_target(update-docs
  COMMAND ${CMAKE_COMMAND} -E copy ${share}/commands.md docs/commands.md
  COMMAND scripts/transcript.py ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} docs/tutorial.md --write
  COMMAND scripts/transcript.py ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} README.md --write
  COMMAND scripts/transcript.py ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} docs/report.md --write
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_dependencies(update-docs manual cutline)

install(DIRECTORY ${share}/man ${share}/bash-completion ${share}/zsh DESTINATION share)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION share/doc/cutline/docs)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_SOURCE_DIR}/CHANGELOG.md
              ${PROJECT_SOURCE_DIR}/README.md
        DESTINATION share/doc/cutline)

# Where the tarball keeps its libraries. The old tag, unlike RUNPATH, also covers what they load.
set(CPACK_BUNDLE_DIR ${CUTLINE_PRIVATE_DIR}/bundled)
set_target_properties(cutline PROPERTIES INSTALL_RPATH "$ORIGIN/../${CPACK_BUNDLE_DIR}"
                                         BUILD_WITH_INSTALL_RPATH ON)
set_property(TARGET cutline APPEND PROPERTY LINK_OPTIONS LINKER:--disable-new-dtags)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The cutline authors")
set(CPACK_PACKAGE_DESCRIPTION
    "Records any CUDA program, or reads a trace from Nsight Systems, nvprof or\n"
    "PyTorch, and prices each fix by replaying the run with the fix applied.")
string(JOIN "" CPACK_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_SYSTEM_NAME linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/bundle.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gnuplot-nox | gnuplot")
if(TARGET CUDA::cuda_driver)
  # Only the parts that need a GPU load the driver, so the package must not depend on it. This
  # presents it as one of the package's own libraries.
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CMAKE_CURRENT_BINARY_DIR})
  get_target_property(driver CUDA::cuda_driver IMPORTED_LOCATION)
  if(NOT driver)
    get_target_property(driver CUDA::cuda_driver IMPORTED_IMPLIB)
  endif()
  file(REAL_PATH ${driver} driver)
  file(COPY_FILE ${driver} ${CMAKE_CURRENT_BINARY_DIR}/libcuda.so.1 ONLY_IF_DIFFERENT)
endif()
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
