// The warnings on fatcc's declarations are for the user's calls, not for those in these headers.
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wuser-defined-warnings"
#include_next <__clang_cuda_runtime_wrapper.h>
#pragma clang diagnostic pop
