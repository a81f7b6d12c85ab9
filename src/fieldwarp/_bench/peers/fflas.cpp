// The benchmark's way into FFLAS-FFPACK, which is all templates. fflas.py compiles and calls this.
#include <fflas-ffpack/fflas/fflas.h>
#include <givaro/modular-balanced.h>

// Sets out to the square of an n by n matrix of residues that are centred on zero.
extern "C" void square(RESIDUE* out, const RESIDUE* a, size_t n, size_t prime) {
  Givaro::ModularBalanced<RESIDUE> field(prime);
  FFLAS::fgemm(field, FFLAS::FflasNoTrans, FFLAS::FflasNoTrans, n, n, n, field.one, a, n, a, n,
               field.zero, out, n);
}
