cmake_minimum_required(VERSION 3.18)
project(fieldwarp LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

nanobind_add_module(_native NOMINSIZE PROTECT_STACK
  csrc/aes_bindings.cpp
  csrc/aes_dispatch.cpp
  csrc/bindings.cpp
  csrc/curve_bindings.cpp
  csrc/curve_dispatch.cpp
  csrc/curve_portable.cpp
  csrc/driver_bindings.cpp
  csrc/field.cpp
  csrc/field_dispatch.cpp
  csrc/field_portable.cpp
  csrc/team.cpp
  csrc/windows.cpp)
target_include_directories(_native PRIVATE src/fieldwarp/_kernels)
target_link_libraries(_native PRIVATE Threads::Threads)
target_compile_options(_native PRIVATE -Wall -Wextra)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(_native PRIVATE
    csrc/aes_aesni.cpp csrc/aes_vaes.cpp csrc/curve_avx2.cpp csrc/curve_ifma.cpp
    csrc/field_avx2.cpp csrc/field_gfni.cpp)
  set_source_files_properties(csrc/aes_aesni.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-maes;-mpclmul")
  set_source_files_properties(csrc/aes_vaes.cpp
    PROPERTIES COMPILE_OPTIONS "-mavx512bw;-mavx512vl;-maes;-mpclmul;-mvaes;-mvpclmulqdq")
  set_source_files_properties(csrc/curve_ifma.cpp
    PROPERTIES COMPILE_OPTIONS "-mavx512vl;-mavx512ifma")
  set_source_files_properties(csrc/curve_avx2.cpp csrc/field_avx2.cpp
    PROPERTIES COMPILE_OPTIONS -mavx2)
  set_source_files_properties(csrc/field_gfni.cpp
    PROPERTIES COMPILE_OPTIONS "-mavx512bw;-mavx512vnni;-mgfni")
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  target_sources(_native PRIVATE csrc/field_neon.cpp)
endif()

install(TARGETS _native LIBRARY DESTINATION fieldwarp)
