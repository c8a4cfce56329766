//! Why there is no plan.

use fatcc_toolchain::Missing;

/// A request that cannot be met. The message names the cause and the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct PlanError(pub String);

impl From<Missing> for PlanError {
    fn from(missing: Missing) -> Self {
        Self(missing.to_string())
    }
}

macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::PlanError(format!($($message)*)))
    };
}
pub(crate) use refuse;
