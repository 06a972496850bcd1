if(NOT POLDER_TARGET STREQUAL "web")
  return()
endif()

add_executable(page_scenarios page_scenarios.cpp)
polder_program(page_scenarios OPTIMISE -O0)

add_executable(page_calls page_calls.cpp)
polder_program(page_calls OPTIMISE -O0)

# These must fail to build. tests/system/web/link.test.js checks what they say.
add_executable(with_tail_calls EXCLUDE_FROM_ALL mistake.cpp)
target_compile_options(with_tail_calls PRIVATE -mtail-call)
polder_program(with_tail_calls)

# As a library that was built without Polder's toolchain file.
add_library(javascript_unwinding OBJECT EXCLUDE_FROM_ALL mistake.cpp)
set_target_properties(javascript_unwinding PROPERTIES COMPILE_OPTIONS -DJUMPS)
add_executable(with_javascript_unwinding EXCLUDE_FROM_ALL $<TARGET_OBJECTS:javascript_unwinding>)
polder_program(with_javascript_unwinding)
