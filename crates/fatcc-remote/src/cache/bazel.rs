//! A cache on a server of Bazel's HTTP protocol, such as bazel-remote. It keeps contents under their digest in
//! `/cas`, and in `/ac` only results of actions that name such contents.

use bazel_remote_apis::build::bazel::remote::execution::v2::ActionResult;
use bytes::Bytes;
use prost::Message;

use super::web::Web;
use crate::digest::FileDigest;
use crate::error::Attempt;
use crate::farm::result_with;

pub(super) struct Bazel(pub(super) Web);

fn path_of_key(key: &str) -> String {
    format!("ac/{}", FileDigest::of_bytes(format!("fatcc/{key}").as_bytes()).hex())
}

impl Bazel {
    pub(super) async fn get(&self, key: &str) -> Attempt<Option<Vec<u8>>> {
        let entry = |result: Vec<u8>| {
            FileDigest::from_wire(&ActionResult::decode(&result[..]).ok()?.output_files.pop()?.digest?)
        };
        match self.0.get(&path_of_key(key)).await?.and_then(entry) {
            Some(digest) => self.0.get(&format!("cas/{}", digest.hex())).await,
            None => Ok(None),
        }
    }

    pub(super) async fn put(&self, key: &str, bytes: Bytes) -> Attempt<()> {
        let digest = FileDigest::of_bytes(&bytes);
        self.0.put(&format!("cas/{}", digest.hex()), bytes).await?;
        self.0.put(&path_of_key(key), result_with(digest).encode_to_vec().into()).await
    }
}
