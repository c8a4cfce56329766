//! Other machines: a shared cache and a build farm. Whatever does not succeed there is done here.

mod farm;
mod overlay;
mod server;
mod standing;
mod submission;

pub(crate) use farm::{Farm, FarmJob};
pub(crate) use overlay::{Overlay, has_twins, without_dots};
pub(crate) use server::Server;
pub(crate) use submission::Submission;
