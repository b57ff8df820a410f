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
  COMMAND ${CMAKE_COMMAND} -E copy ${share}/commands.md ${PROJECT_SOURCE_DIR}/docs/commands.md)
add_dependencies(update-docs manual)

install(DIRECTORY ${share}/man ${share}/bash-completion ${share}/zsh DESTINATION share)
