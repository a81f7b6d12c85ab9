// The terms of every field.
#pragma once
#include "product/gf2.cuh"
#include "product/gf2m.cuh"
#include "product/gfp.cuh"
