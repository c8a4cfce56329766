//! Other machines: a shared cache and a build farm. Whatever does not succeed there is done here.

mod farm;
mod server;

pub(crate) use farm::{Farm, FarmJob};
pub(crate) use server::Server;
