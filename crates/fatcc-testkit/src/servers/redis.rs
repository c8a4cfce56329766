//! Debian's Redis.

use std::process::Command;

use super::{Certificates, SECRET, ServerLaunch, TestServer, listens};
use crate::installed;

/// Redis, which asks for the password [`SECRET`].
pub fn redis() -> TestServer {
    start(None)
}

/// Like [`redis`], over TLS, and asking for a client's certificate too.
pub fn redis_tls(certificates: &Certificates) -> TestServer {
    start(Some(certificates))
}

fn start(tls: Option<&Certificates>) -> TestServer {
    TestServer::start(|_, [port]| {
        let mut command = Command::new(installed("/usr/bin/redis-server"));
        command.args(["--bind", "127.0.0.1", "--save", "", "--requirepass", SECRET]);
        let url = if let Some(tls) = tls {
            command.args([
                "--port",
                "0",
                "--tls-port",
                &port.to_string(),
                "--tls-ca-cert-file",
                &tls.authority(),
            ]);
            command.args(["--tls-cert-file", &tls.certificate(), "--tls-key-file", &tls.key()]);
            format!("rediss://:{SECRET}@127.0.0.1:{port}?{}", tls.options())
        } else {
            command.args(["--port", &port.to_string()]);
            format!("redis://:{SECRET}@127.0.0.1:{port}")
        };
        ServerLaunch::new(command, url, move || listens(port))
    })
}
