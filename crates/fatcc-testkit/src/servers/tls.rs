//! Certificates for the servers that speak TLS.

use tempfile::TempDir;

use crate::{installed, run};

/// A new authority, and one certificate from it for 127.0.0.1 that serves both servers and clients.
pub struct Certificates(TempDir);

impl Certificates {
    /// Makes them with OpenSSL.
    pub fn generate() -> Self {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let request = |details: &str| {
            let common = "req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
            run(
                folder.path(),
                installed("/usr/bin/openssl"),
                format!("{common} {details}").split_whitespace(),
            )
        };
        request("-subj /CN=authority -keyout authority.key -out authority.pem");
        request(
            "-subj /CN=loopback -keyout loopback.key -out loopback.pem -CA authority.pem -CAkey authority.key
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
        );
        Self(folder)
    }

    pub fn authority(&self) -> String {
        self.path("authority.pem")
    }

    pub(super) fn certificate(&self) -> String {
        self.path("loopback.pem")
    }

    pub(super) fn key(&self) -> String {
        self.path("loopback.key")
    }

    /// The URL options that trust the authority and show the certificate.
    pub(super) fn options(&self) -> String {
        format!("ca={}&client-cert={}&client-key={}", self.authority(), self.certificate(), self.key())
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }
}
