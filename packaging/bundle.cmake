# Run by CPack on the staged files. A .deb names the libraries that it needs. The tarball is for
# clusters and containers where nothing can be installed, so it carries them, all but the C
# library, each with its licence.
if(NOT CPACK_GENERATOR STREQUAL "TGZ")
  return()
endif()

set(stage ${CPACK_TEMPORARY_DIRECTORY})
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${stage}/bin/cutline RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread)\\.so")
file(MAKE_DIRECTORY ${stage}/${CPACK_BUNDLE_DIR})
foreach(library ${libraries})
  get_filename_component(name ${library} NAME)
  file(COPY_FILE ${library} ${stage}/${CPACK_BUNDLE_DIR}/${name})
  execute_process(COMMAND dpkg-query --search */${name} OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "^[^:]+" package "${owner}")
  if(EXISTS /usr/share/doc/${package}/copyright)
    file(COPY_FILE /usr/share/doc/${package}/copyright
         ${stage}/${CPACK_BUNDLE_DIR}/${name}.copyright)
  else()
    message(WARNING "Found no licence for ${name}: add it before you distribute the tarball")
  endif()
endforeach()
