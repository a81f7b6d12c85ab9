// The AES S-box and its inverse, as circuits of gates with three inputs.
//
// Wires 0 to 7 are the bits of a byte, and gate i drives wire 8 + i. Each circuit began as an
// inversion in GF(2^8) by way of GF(2^4). Simulated annealing then rewired it one gate at a time,
// keeping the results for all 256 bytes.
#pragma once
#include <ptx/logic.cuh>

namespace aes {

struct Gate {
  int truth, a, b, c;
};

struct SBox {
  static constexpr Gate GATES[] = {
      {0x18, 6, 3, 3},    {0x96, 8, 5, 1},    {0x96, 9, 5, 2},    {0x96, 10, 1, 0},
      {0x18, 11, 7, 7},   {0x96, 8, 5, 3},    {0x56, 13, 9, 8},   {0x63, 12, 14, 0},
      {0x18, 5, 4, 4},    {0x18, 16, 9, 9},   {0x96, 17, 16, 11}, {0x96, 17, 7, 6},
      {0x96, 18, 19, 3},  {0x18, 20, 13, 13}, {0x78, 15, 21, 17}, {0x78, 22, 19, 11},
      {0x90, 18, 12, 4},  {0xA6, 10, 7, 0},   {0x81, 21, 10, 10}, {0xE1, 25, 26, 17},
      {0x96, 24, 14, 27}, {0x1E, 27, 20, 12}, {0x18, 20, 8, 8},   {0x1E, 29, 30, 0},
      {0x1E, 15, 20, 16}, {0xD2, 32, 26, 7},  {0xB3, 28, 31, 33}, {0x9A, 23, 34, 28},
      {0x5E, 35, 33, 23}, {0x59, 31, 33, 23}, {0x9A, 36, 37, 33}, {0x18, 38, 36, 36},
      {0xF9, 39, 19, 13}, {0xB2, 28, 37, 31}, {0x82, 41, 35, 34}, {0x96, 42, 41, 36},
      {0x81, 43, 36, 36}, {0x87, 40, 44, 0},  {0x78, 45, 41, 19}, {0x18, 41, 39, 39},
      {0xD2, 40, 47, 13}, {0x96, 47, 44, 36}, {0x60, 36, 17, 7},  {0xD2, 50, 39, 30},
      {0x39, 49, 51, 17}, {0xD2, 52, 47, 9},  {0x96, 46, 48, 53}, {0x2D, 54, 49, 21},
      {0xD2, 52, 43, 16}, {0xD2, 56, 42, 7},  {0x87, 57, 44, 12}, {0x60, 36, 20, 0},
      {0x78, 55, 41, 11}, {0x96, 60, 57, 51}, {0x69, 59, 61, 45}, {0x1E, 62, 42, 26},
      {0x96, 56, 55, 50}, {0x2D, 64, 38, 18}, {0x96, 61, 59, 48}, {0x2D, 66, 43, 20},
      {0x18, 67, 46, 46}, {0x2D, 68, 38, 10}};
  static constexpr int OUTPUTS[] = {55, 53, 58, 63, 61, 65, 69, 67};
};

struct InverseSBox {
  static constexpr Gate GATES[] = {
      {0x18, 3, 0, 0},    {0x18, 8, 7, 7},    {0x18, 9, 5, 5},    {0x96, 9, 2, 1},
      {0x96, 11, 8, 6},   {0x69, 12, 9, 4},   {0x96, 10, 13, 0},  {0x81, 14, 6, 6},
      {0x81, 15, 1, 1},   {0x18, 16, 5, 5},   {0x81, 17, 13, 13}, {0x96, 16, 8, 1},
      {0x21, 18, 19, 13}, {0x1E, 20, 14, 9},  {0x65, 18, 11, 21}, {0x1E, 22, 15, 5},
      {0xE4, 11, 19, 13}, {0x4B, 24, 12, 4},  {0x1E, 25, 11, 10}, {0x96, 16, 13, 9},
      {0xE1, 26, 27, 6},  {0x96, 18, 21, 24}, {0x4B, 29, 10, 6},  {0x1E, 23, 28, 30},
      {0x96, 25, 20, 3},  {0x87, 32, 16, 8},  {0xC6, 31, 33, 28}, {0xC6, 34, 23, 30},
      {0xC5, 33, 31, 30}, {0x6C, 36, 33, 28}, {0x18, 35, 37, 37}, {0x6A, 35, 31, 30},
      {0xCA, 33, 31, 28}, {0x96, 39, 40, 37}, {0x96, 38, 41, 40}, {0x18, 42, 40, 40},
      {0x90, 43, 11, 19}, {0x78, 44, 38, 11}, {0x78, 45, 37, 10}, {0x18, 40, 37, 37},
      {0xB4, 46, 47, 5},  {0x90, 35, 27, 16}, {0x90, 35, 11, 6},  {0x6C, 42, 50, 12},
      {0x78, 51, 43, 13}, {0x87, 52, 41, 17}, {0x96, 48, 49, 53}, {0x4B, 54, 42, 16},
      {0x78, 49, 39, 27}, {0xB4, 56, 47, 15}, {0xB4, 57, 40, 14}, {0x96, 58, 56, 50},
      {0xB4, 59, 39, 8},  {0xB4, 46, 40, 9},  {0x96, 61, 56, 45}, {0xB4, 57, 37, 6},
      {0x18, 63, 61, 61}, {0x18, 52, 48, 48}, {0xB4, 65, 38, 18}, {0x69, 66, 63, 53},
      {0x96, 58, 53, 44}, {0x4B, 68, 41, 19}, {0x96, 69, 51, 45}};
  static constexpr int OUTPUTS[] = {55, 60, 62, 64, 67, 69, 66, 70};
};

template <class Circuit, int I = 0>
FW_INLINE void run_gates(u32* wire, u32 (&outputs)[8]) {
  constexpr int GATES = sizeof Circuit::GATES / sizeof(Gate);
  if constexpr (I < GATES) {
    constexpr Gate g = Circuit::GATES[I];
    wire[8 + I] = gate<g.truth>(wire[g.a], wire[g.b], wire[g.c]);
  } else {
    constexpr int source = Circuit::OUTPUTS[I - GATES];
    outputs[I - GATES] = wire[source];
  }
  if constexpr (I < GATES + 7) run_gates<Circuit, I + 1>(wire, outputs);
}

// Substitutes 32 bytes, of which word i holds bit i.
template <class Circuit>
FW_CALLED_ON_HOST void substitute_by(u32 (&bits)[8]) {
  u32 wire[8 + sizeof Circuit::GATES / sizeof(Gate)];
  FW_UNROLL
  for (int i = 0; i < 8; i++) wire[i] = bits[i];
  run_gates<Circuit>(wire, bits);
}

}  // namespace aes
