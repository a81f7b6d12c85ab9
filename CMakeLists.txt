cmake_minimum_required(VERSION 3.18)
if(CMAKE_HOST_WIN32)
  message(FATAL_ERROR "fieldwarp does not run on Windows itself; install it under WSL")
endif()
project(fieldwarp LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
  ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

# The stable ABI costs a little time in each call, so it is used only where `make wheel` asks for it.
nanobind_add_module(_native NOMINSIZE PROTECT_STACK STABLE_ABI FREE_THREADED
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

# The compiler knows its target, which need not be the machine that it runs on.
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" FOR_X86_64)
check_cxx_symbol_exists(__aarch64__ "" FOR_AARCH64)

if(FOR_X86_64)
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
elseif(FOR_AARCH64)
  target_sources(_native PRIVATE
    csrc/aes/armv8.cpp csrc/codes/distance/neon.cpp csrc/erasure/neon.cpp csrc/field/neon.cpp)
  set_source_files_properties(csrc/aes/armv8.cpp PROPERTIES COMPILE_OPTIONS -march=armv8-a+crypto)
endif()

install(TARGETS _native LIBRARY DESTINATION fieldwarp)
