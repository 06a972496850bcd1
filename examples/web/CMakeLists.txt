if(POLDER_TARGET STREQUAL "web")
  add_executable(tab tab.cpp)
  polder_program(tab)
endif()
