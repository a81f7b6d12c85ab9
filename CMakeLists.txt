cmake_minimum_required(VERSION 3.18)
project(fieldwarp LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

nanobind_add_module(_native NOMINSIZE PROTECT_STACK
  csrc/aes/bindings.cpp
  csrc/aes/dispatch.cpp
  csrc/codes/decoder/bindings.cpp
  csrc/codes/decoder/portable.cpp
  csrc/codes/distance/bindings.cpp
  csrc/codes/distance/portable.cpp
  csrc/runtime/entry.cpp
  csrc/field/bindings.cpp
  csrc/curve/bindings.cpp
  csrc/curve/dispatch.cpp
  csrc/curve/portable.cpp
  csrc/runtime/driver.cpp
  csrc/erasure/bindings.cpp
  csrc/erasure/erasure.cpp
  csrc/erasure/portable.cpp
  csrc/field/field.cpp
  csrc/field/dispatch.cpp
  csrc/field/fold.cpp
  csrc/field/plans.cpp
  csrc/field/powers.cpp
  csrc/field/portable.cpp
  csrc/field/random.cpp
  csrc/runtime/module.cpp
  csrc/runtime/python_jobs.cpp
  csrc/field/tall.cpp
  csrc/runtime/team.cpp
  csrc/field/windows.cpp)
target_include_directories(_native PRIVATE csrc src/fieldwarp/_kernels)
target_link_libraries(_native PRIVATE Threads::Threads)
target_compile_options(_native PRIVATE -Wall -Wextra)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(_native PRIVATE
    csrc/aes/aesni.cpp csrc/aes/vaes.cpp csrc/aes/vaes256.cpp
    csrc/codes/decoder/avx2.cpp csrc/codes/decoder/gfni.cpp
    csrc/codes/distance/avx2.cpp csrc/codes/distance/avx512.cpp
    csrc/curve/avx2.cpp csrc/curve/ifma.cpp csrc/curve/mulx.cpp
    csrc/erasure/avx2.cpp csrc/erasure/gfni.cpp
    csrc/field/avx2.cpp csrc/field/gfni.cpp)
  set_source_files_properties(csrc/aes/aesni.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-maes;-mpclmul")
  set_source_files_properties(csrc/aes/vaes256.cpp
    PROPERTIES COMPILE_OPTIONS "-mavx2;-maes;-mpclmul;-mvaes;-mvpclmulqdq")
  set_source_files_properties(csrc/aes/vaes.cpp
    PROPERTIES COMPILE_OPTIONS "-mavx512bw;-mavx512vl;-maes;-mpclmul;-mvaes;-mvpclmulqdq")
  set_source_files_properties(csrc/codes/decoder/avx2.cpp PROPERTIES COMPILE_OPTIONS -mavx2)
  set_source_files_properties(csrc/codes/decoder/gfni.cpp PROPERTIES COMPILE_OPTIONS -mavx512bw)
  set_source_files_properties(csrc/codes/distance/avx2.cpp PROPERTIES COMPILE_OPTIONS -mavx2)
  set_source_files_properties(csrc/codes/distance/avx512.cpp
    PROPERTIES COMPILE_OPTIONS "-mavx512bw;-mavx512vpopcntdq")
  set_source_files_properties(csrc/curve/mulx.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-mbmi2")
  set_source_files_properties(csrc/curve/ifma.cpp
    PROPERTIES COMPILE_OPTIONS "-mavx512vl;-mavx512ifma")
  set_source_files_properties(csrc/curve/avx2.cpp csrc/erasure/avx2.cpp csrc/field/avx2.cpp
    PROPERTIES COMPILE_OPTIONS -mavx2)
  set_source_files_properties(csrc/erasure/gfni.cpp csrc/field/gfni.cpp
    PROPERTIES COMPILE_OPTIONS "-mavx512bw;-mavx512vnni;-mgfni")
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  target_sources(_native PRIVATE csrc/erasure/neon.cpp csrc/field/neon.cpp)
endif()

install(TARGETS _native LIBRARY DESTINATION fieldwarp)
