//! TLS: whom to trust, and which certificate to show.

use std::sync::Arc;

use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::pem::{self, PemObject};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

use super::Socket;
use crate::error::{Attempt, Problem};
use crate::settings::ServerSettings;

#[derive(Clone)]
pub(crate) struct Tls(TlsConnector);

impl Tls {
    /// Reads the options `ca`, `client-cert` and `client-key`. `protocol` is the name to offer by ALPN.
    pub(crate) fn new(settings: &mut ServerSettings, protocol: Option<&str>) -> Attempt<Self> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match settings.option("ca") {
            Some(path) => certificates(&path)?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        if roots.is_empty() {
            return Err(Problem::new("found no certificate authority to trust; name one with '?ca=FILE'"));
        }
        let unusable = |error| Problem::caused("cannot set up TLS", &error);
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but builds far faster than aws-lc"
        )]
        let provider = tokio_rustls::rustls::crypto::ring::default_provider();
        let builder = ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .map_err(unusable)?
            .with_root_certificates(roots);
        let mut config = match (settings.option("client-cert"), settings.option("client-key")) {
            (None, None) => builder.with_no_client_auth(),
            (Some(chain), Some(key)) => {
                // The parser's own message could quote a line of the key.
                let key = PrivateKeyDer::from_pem_file(key).map_err(|_| {
                    Problem::new("'client-key' must name a readable PEM file with a private key")
                })?;
                builder.with_client_auth_cert(certificates(&chain)?, key).map_err(unusable)?
            }
            _ => return Err(Problem::new("the URL options 'client-cert' and 'client-key' go together")),
        };
        config.alpn_protocols.extend(protocol.map(Vec::from));
        Ok(Self(Arc::new(config).into()))
    }

    pub(super) async fn secure(&self, host: &str, socket: impl Socket + 'static) -> Attempt<Box<dyn Socket>> {
        let name = ServerName::try_from(host.to_owned()).map_err(|error| Problem::caused("TLS", &error))?;
        match self.0.connect(name, socket).await {
            Ok(socket) => Ok(Box::new(socket)),
            Err(error) => {
                Err(Problem::new(format!("TLS failed: {error}; '?ca=FILE' names a private authority")))
            }
        }
    }
}

fn certificates(path: &str) -> Attempt<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(path).and_then(Iterator::collect).map_err(|error| match error {
        pem::Error::Io(error) => Problem::caused(format!("cannot read {path}"), &error),
        _ => Problem::new(format!("{path} is not a PEM file of certificates")),
    })
}
