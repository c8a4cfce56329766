#pragma once

// y = a * x + y for one pair of numbers. Returns CUDA's error code.
extern "C" int saxpy(float a, float x, float *y);
