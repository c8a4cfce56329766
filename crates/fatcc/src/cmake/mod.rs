//! What CMake must hear before it accepts fatcc as a compiler.

pub(crate) mod nvcc;
pub(crate) mod rocm;
