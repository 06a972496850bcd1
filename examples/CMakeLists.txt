foreach(name chat echo line_echo micro proxy)
  add_executable(${name} ${name}.cpp)
  polder_program(${name})
endforeach()

add_subdirectory(protocols)
add_subdirectory(web)
