// clang's atomicAdd for float2 and float4 vanishes when its result is not used. __fatcc_intrinsics.h has others.
#pragma once
#pragma clang system_header

#pragma push_macro("atomicAdd")
#undef atomicAdd
#define atomicAdd __fatcc_clangs_atomicAdd
#define atomicAdd_block __fatcc_clangs_atomicAdd_block
#define atomicAdd_system __fatcc_clangs_atomicAdd_system
#include_next <__clang_cuda_intrinsics.h>
#undef atomicAdd_system
#undef atomicAdd_block
#pragma pop_macro("atomicAdd")
