# Everything but main() is one library, so that tests and benchmarks link the same code.
find_package(SQLite3 REQUIRED)
find_package(ZLIB REQUIRED)
find_library(YAJL_LIBRARY yajl REQUIRED)
find_library(DW_LIBRARY dw REQUIRED)
find_library(IBERTY_LIBRARY iberty REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS */*.c)
list(FILTER sources EXCLUDE REGEX "/cli/main\\.c$")
add_library(analyzer STATIC ${sources})
target_include_directories(analyzer PUBLIC . ${PROJECT_SOURCE_DIR})
target_compile_definitions(analyzer PUBLIC
  CUTLINE_VERSION="${PROJECT_VERSION}"
  CUTLINE_PRIVATE_DIR="${CUTLINE_PRIVATE_DIR}")
target_link_libraries(analyzer PUBLIC
  SQLite::SQLite3
  ZLIB::ZLIB
  ${YAJL_LIBRARY}
  ${IBERTY_LIBRARY}
  ${DW_LIBRARY}
  ${CMAKE_DL_LIBS}
  Threads::Threads
  m)

# The schema is compiled in, as a list of bytes.
set(schema_bytes "")
foreach(name tables views)
  set(file ${PROJECT_SOURCE_DIR}/schema/${name}.sql)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} hex HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
  string(APPEND schema_bytes "${bytes}")
endforeach()
file(CONFIGURE OUTPUT schema.inc CONTENT "${schema_bytes}\n")
target_include_directories(analyzer PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_executable(cutline cli/main.c)
target_link_libraries(cutline PRIVATE analyzer)
install(TARGETS cutline RUNTIME DESTINATION bin)
